// The report for a terminal of 80 columns. It is built up in whole lines as the record grows.
#pragma once

#include "record/record.h"

// How much has been shown. Zero, but for the options, is nothing yet.
struct text_view {
    bool verbose;
    int64_t average; // -a, for the nccl-tests format
    bool has_header, has_set_up_ok;
    int early_findings; // shown before the library connected
    int next_test, next_row;
    int last_table_row; // one more than its index
    int64_t cycles;
    double cycle_shown_at_s;
};

// Adds the findings so far, before the set-up is over.
void render_text_early(struct text_view *view, const struct record *record, struct text *out);

// Adds what is new and final in the record.
void render_text_progress(struct text_view *view, const struct record *record, struct text *out);

// Adds the rest: what is unfinished, the ranks, the findings and the verdict.
void render_text_end(struct text_view *view, const struct record *record, struct text *out);

// Standard output in the layout of nccl-tests, for the scripts that parse it.
void render_nccl_tests_early(struct text_view *view, const struct record *record, struct text *out);
void render_nccl_tests_progress(struct text_view *view, const struct record *record,
                                struct text *out);
void render_nccl_tests_end(struct text_view *view, const struct record *record, struct text *out);
