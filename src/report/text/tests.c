// The lines that sum up the links, correctness and barrier tests.
#include "report/text/parts.h"

#include "report/summary.h"

#include "base/alloc.h"

#include <inttypes.h>

#include <stdlib.h>
#include <string.h>

void text_links(struct text *out, const struct record *record)
{
    const char *name = test_names[TEST_LINKS];
    struct text body = {0};
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        summary_links(&body, record, scope);
        if (body.length > 0) {
            text_section(out, name, text_status(record, TEST_LINKS), &body);
            name = "";
        }
    }
    if (*name) {
        text_add(&body, record->rank_count == 1 ? "skipped: one rank has no partner"
                                                : "no pair was measured");
        text_section(out, name, text_status(record, TEST_LINKS), &body);
    }
}

static void describe_row(struct text *body, const struct result *row)
{
    result_name_case(body, &row->key);
    if (row->key.root != NONE)
        text_add(body, ", root %d", row->key.root);
    text_add(body, ", %s: %s", row->key.in_place ? "in place" : "out of place",
             row->status == RESULT_PASS ? "ok" : row->reason);
}

static bool is_skipped_for(const struct result *row, const char *reason)
{
    return row->key.test == TEST_CORRECTNESS && row->status == RESULT_SKIPPED &&
           strcmp(row->reason, reason) == 0;
}

// One line for each reason.
static void add_skips(struct text *out, const struct record *record)
{
    bool *is_told = NEW_ARRAY(bool, record->result_count);
    for (int i = 0; i < record->result_count; i++) {
        const char *reason = record->results[i].reason;
        if (!*reason || is_told[i] || !is_skipped_for(&record->results[i], reason))
            continue;
        int count = 0;
        for (int k = i; k < record->result_count; k++) {
            if (is_skipped_for(&record->results[k], reason)) {
                is_told[k] = true;
                count++;
            }
        }
        struct text body = {0};
        text_add(&body, "%d skipped: %s", count, reason);
        text_section(out, "", "", &body);
    }
    free(is_told);
}

void text_correctness(struct text *out, const struct record *record, bool verbose)
{
    enum { MOST_FAILURES_LISTED = 5 };
    unsigned dtypes = 0, ops = 0;
    int cases = 0, failures = 0, collectives = 0;
    const char *collective = "", *variant = "";
    struct text variants = {0};
    int64_t calls = 0;
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->key.test != TEST_CORRECTNESS || row->status == RESULT_SKIPPED)
            continue;
        dtypes |= 1U << row->key.dtype;
        ops |= row->key.op == NONE ? 0 : 1U << row->key.op;
        cases++;
        collectives += !row->key.variant[0] && strcmp(collective, row->key.collective) != 0;
        if (strcmp(variant, row->key.variant) != 0)
            text_add(&variants, "%s%s", variants.length ? ", " : "also under ", row->key.variant);
        variant = row->key.variant;
        collective = row->key.collective;
        failures += row->status == RESULT_FAIL;
        calls += row->iterations;
    }
    struct text body = {0};
    int dtype_count = __builtin_popcount(dtypes), op_count = __builtin_popcount(ops);
    if (failures > 0)
        text_add(&body, "%d of %d cases failed; ", failures, cases);
    if (cases > 0) {
        if (collectives > 1)
            text_add(&body, "%d collectives x ", collectives);
        text_add(&body, "%d type%s", dtype_count, plural(dtype_count));
        if (op_count > 0)
            text_add(&body, " x %d operation%s", op_count, plural(op_count));
        text_add(&body, ", in and out of place; %" PRId64 " calls", calls);
    } else {
        text_add(&body, "no case was run");
    }
    text_section(out, test_names[TEST_CORRECTNESS], text_status(record, TEST_CORRECTNESS), &body);
    if (variants.length > 0)
        text_section(out, "", "", &variants);

    for (int i = 0, listed = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->key.test == TEST_CORRECTNESS &&
            (verbose || (row->status == RESULT_FAIL && listed++ < MOST_FAILURES_LISTED))) {
            describe_row(&body, row);
            text_section(out, "", "", &body);
        }
    }
    add_skips(out, record);
}

void text_barrier(struct text *out, const struct record *record)
{
    struct text body = {0};
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->key.test == TEST_BARRIER && row->status == RESULT_PASS)
            text_add(&body, "%s; nobody left before a late rank arrived",
                     label_microseconds(row->time_us).chars);
        else if (row->key.test == TEST_BARRIER)
            text_add(&body, "%s", row->reason);
    }
    if (body.length == 0)
        text_add(&body, "not measured");
    text_section(out, test_names[TEST_BARRIER], text_status(record, TEST_BARRIER), &body);
}
