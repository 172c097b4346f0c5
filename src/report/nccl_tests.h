// Standard output in the layout of nccl-tests, for the scripts that parse it.
#ifndef REPORT_NCCL_TESTS_H
#define REPORT_NCCL_TESTS_H

#include "report/text/text.h"

// As in text.h.
void render_nccl_tests_early(struct text_view *view, const struct record *record, struct text *out);
void render_nccl_tests_progress(struct text_view *view, const struct record *record,
                                struct text *out);
void render_nccl_tests_end(struct text_view *view, const struct record *record, struct text *out);

#endif
