// The table of the size sweep.
#include "report/text/parts.h"

#include "report/summary.h"

#include <math.h>
#include <string.h>

static bool is_same_sweep(const struct result_key *a, const struct result_key *b)
{
    return strcmp(a->collective, b->collective) == 0 && a->dtype == b->dtype && a->op == b->op &&
           a->root == b->root;
}

static void add_title(struct text *out, const struct record *record, const struct result *row)
{
    struct text body = {0};
    result_name_case(&body, &row->key);
    if (row->key.root != NONE)
        text_add(&body, ", root %d", row->key.root);
    if (row->status == RESULT_SKIPPED)
        text_add(&body, ", %s: %s", row->key.in_place ? "in place" : "out of place", row->reason);
    else if (row->key.group != NONE)
        text_add(&body, ", in GB/s; the slowest %s at each size", split_names[record->split]);
    else
        text_add(&body, ", in GB/s");
    text_section(out, test_names[TEST_BANDWIDTH], row->status == RESULT_SKIPPED ? "skip" : "",
                 &body);
    if (row->status != RESULT_SKIPPED)
        text_add(out, "%9s %5s %8s %7s %7s %8s %8s %7s %6s %5s\n", "size", "place", "time", "algbw",
                 "busbw", "p50", "p99", "slowest", "spread", "wrong");
}

// How much faster the fastest rank was than the slowest.
static double spread_percent(const struct result *row)
{
    double fastest = row->time_us;
    for (int i = 0; i < row->rank_count; i++)
        fastest = fmin(fastest, row->per_rank[i].time_us);
    return row->time_us > 0 ? 100 * (1 - fastest / row->time_us) : 0;
}

static void add_row(struct text *out, const struct result *row, int64_t wrong)
{
    text_add(out, "%9s %5s %8s %7s %7s %8s %8s %7s %5.0f%% %5s\n",
             label_bytes((uint64_t)row->key.bytes).chars, row->key.in_place ? "in" : "out",
             label_microseconds(row->time_us).chars, label_figure(row->algbw_gb_s).chars,
             label_figure(row->busbw_gb_s).chars, label_microseconds(row->p50_us).chars,
             label_microseconds(row->p99_us).chars, label_count(row->slowest_rank).chars,
             spread_percent(row), label_count(wrong).chars);
}

void text_bandwidth_rows(struct text *out, const struct record *record, struct text_view *view)
{
    while (view->next_row < record->result_count) {
        int first = view->next_row++;
        const struct result *slowest = &record->results[first];
        if (slowest->key.test != TEST_BANDWIDTH)
            continue;
        // The groups of one size are recorded together, from group 0 up.
        int64_t wrong = slowest->wrong;
        for (;
             view->next_row < record->result_count && record->results[view->next_row].key.group > 0;
             view->next_row++) {
            const struct result *row = &record->results[view->next_row];
            wrong += row->wrong > 0 ? row->wrong : 0;
            slowest = row->time_us > slowest->time_us ? row : slowest;
        }
        const struct result *before =
            view->last_table_row ? &record->results[view->last_table_row - 1] : NULL;
        if (!before || !is_same_sweep(&before->key, &slowest->key) ||
            before->status == RESULT_SKIPPED) {
            add_title(out, record, slowest);
            before = NULL;
        }
        struct label method = label_method(&slowest->method);
        if (method.chars[0] &&
            (!before || strcmp(label_method(&before->method).chars, method.chars) != 0))
            text_add_line(out, "%9s by %s:", "", method.chars);
        if (slowest->status != RESULT_SKIPPED)
            add_row(out, slowest, wrong);
        view->last_table_row = first + 1;
    }
}

static void add_groups(struct text *out, const struct record *record, int first, bool verbose)
{
    enum { MOST_GROUPS_LISTED = 32 };
    text_add(out, "\n%9s %6s %9s %7s   at %s\n", split_names[record->split], "ranks", "time",
             "busbw", label_bytes((uint64_t)record->results[first].key.bytes).chars);
    for (int i = first; i < record->result_count && record->results[i].key.group == i - first;
         i++) {
        const struct result *row = &record->results[i];
        if (i - first == MOST_GROUPS_LISTED && !verbose) {
            text_add(out, "%9s   (-v lists them all)\n", "...");
            return;
        }
        text_add(out, "%9d %6d %9s %7s", row->key.group, row->rank_count,
                 label_microseconds(row->time_us).chars, label_figure(row->busbw_gb_s).chars);
        if (record->split == SPLIT_NODE && row->rank_count > 0)
            text_add(out, "   %.40s", record->ranks[row->per_rank[0].rank].host);
        text_add(out, "\n");
    }
}

void text_bandwidth_end(struct text *out, const struct record *record, const struct text_view *view)
{
    if (view->last_table_row == 0) {
        struct text body = {0};
        text_add(&body, "no size was measured");
        text_section(out, test_names[TEST_BANDWIDTH], text_status(record, TEST_BANDWIDTH), &body);
    } else if (record->results[view->last_table_row - 1].key.group != NONE) {
        add_groups(out, record, view->last_table_row - 1, view->verbose);
    }
}
