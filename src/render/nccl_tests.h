// Standard output in the layout of nccl-tests, for the scripts that parse it.
#ifndef RENDER_NCCL_TESTS_H
#define RENDER_NCCL_TESTS_H

#include "render/text.h"

// As in text.h.
void render_nccl_tests_early(struct text_view *view, const struct record *record, struct text *out);
void render_nccl_tests_progress(struct text_view *view, const struct record *record,
                                struct text *out);
void render_nccl_tests_end(struct text_view *view, const struct record *record, struct text *out);

#endif
