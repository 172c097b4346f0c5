// Rows of results, and how repeated measurements merge into them.
#include "record/record.h"

#include "record/schema.h"

struct result result_blank(const struct result_key *key)
{
    struct result row = {0};
    schema_set_defaults(result_schema, &row);
    row.key = *key;
    return row;
}

bool result_keys_equal(const struct result_key *a, const struct result_key *b)
{
    return a->bytes == b->bytes && a->group == b->group && a->test == b->test &&
           a->dtype == b->dtype && a->op == b->op && a->in_place == b->in_place &&
           a->root == b->root && strcmp(a->collective, b->collective) == 0 &&
           strcmp(a->variant, b->variant) == 0;
}

void result_name_case(struct text *text, const struct result_key *key)
{
    text_add(text, "%s", key->collective);
    if (key->dtype != NONE)
        text_add(text, " %s", dtype_names[key->dtype]);
    if (key->op != NONE)
        text_add(text, " %s", op_names[key->op]);
    if (key->variant[0])
        text_add(text, " under %s", key->variant);
}

struct label label_method(const struct method *method)
{
    struct label label;
    PUT(label.chars, "%s%s%s", method->algorithm, method->protocol[0] ? "/" : "", method->protocol);
    return label;
}

// The first cycle only adds rows. Later ones repeat its order, so the search is short.
static struct result *find_row(struct record *record, const struct result_key *key)
{
    for (int tried = 0; record->cycles > 0 && tried < record->result_count; tried++) {
        int at = (record->next_merge + tried) % record->result_count;
        if (result_keys_equal(&record->results[at].key, key)) {
            record->next_merge = at + 1;
            return &record->results[at];
        }
    }
    return NULL;
}

static int64_t add_counts(int64_t a, int64_t b)
{
    return a == NONE ? b : b == NONE ? a : a + b;
}

static void merge_ranks(struct result *into, struct result *from)
{
    if (into->rank_count == 0) {
        into->per_rank = from->per_rank;
        into->rank_count = from->rank_count;
        return;
    }
    double weight = (double)from->iterations / (double)(into->iterations + from->iterations);
    for (int i = 0; i < from->rank_count && i < into->rank_count; i++) {
        struct rank_figures *figures = &into->per_rank[i];
        if (from->iterations > 0)
            figures->time_us = into->iterations == 0 ? from->per_rank[i].time_us
                                                     : figures->time_us * (1 - weight) +
                                                           from->per_rank[i].time_us * weight;
        figures->wrong = add_counts(figures->wrong, from->per_rank[i].wrong);
    }
    free(from->per_rank);
}

static void merge(struct result *into, struct result *from)
{
    merge_ranks(into, from);
    into->iterations += from->iterations;
    into->verified_iterations += from->verified_iterations;
    into->wrong = add_counts(into->wrong, from->wrong);
    if (from->status == RESULT_FAIL && into->status != RESULT_FAIL) {
        into->status = RESULT_FAIL;
        PUT(into->reason, "%s", from->reason);
    }
    if (!into->histogram) {
        into->histogram = from->histogram;
    } else if (from->histogram) {
        histogram_merge(into->histogram, from->histogram);
        free(from->histogram);
    }
}

// Near the limit for timing calls singly, only a soak's slow cycles are, and those are no sample.
static double percentile(const struct result *row, double percent)
{
    static const double LEAST_SHARE_TIMED_SINGLY = 0.9;
    const struct histogram *each = row->histogram;
    return each && (double)each->samples >= LEAST_SHARE_TIMED_SINGLY * (double)row->iterations
               ? histogram_percentile(each, percent)
               : NAN;
}

static void derive_figures(struct result *row, double bus_factor)
{
    row->time_us = NAN;
    for (int i = 0; i < row->rank_count; i++) {
        double time_us = row->per_rank[i].time_us;
        if (isnan(time_us) || time_us <= row->time_us)
            continue;
        row->time_us = time_us;
        row->slowest_rank = row->per_rank[i].rank;
    }
    if (row->time_us > 0 && row->key.bytes > 0) {
        row->algbw_gb_s = (double)row->key.bytes / row->time_us / 1e3;
        row->busbw_gb_s = row->algbw_gb_s * bus_factor;
    }
    row->min_us = percentile(row, 0);
    row->p50_us = percentile(row, 50);
    row->p90_us = percentile(row, 90);
    row->p99_us = percentile(row, 99);
    row->max_us = percentile(row, 100);
}

struct result *record_merge_result(struct record *record, struct result *row, double bus_factor)
{
    struct result *kept = find_row(record, &row->key);
    if (kept) {
        merge(kept, row);
    } else {
        kept = APPEND(record->results, record->result_count);
        *kept = *row;
    }
    *row = result_blank(&kept->key);
    derive_figures(kept, bus_factor);
    return kept;
}
