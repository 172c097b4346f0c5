#include "record/paired_rows.h"

static const double PASSING_SHARE = 0.9;

// The groups of one placement follow each other, from group 0 up.
static struct placement_figures take_placement(const struct record *record, enum average average,
                                               int *at)
{
    const struct result *first = &record->results[*at];
    double sum = 0, fastest = INFINITY, slowest = 0;
    int ranks = 0;
    int64_t wrong = first->wrong == NONE ? NONE : 0;
    do {
        const struct result *row = &record->results[*at];
        wrong += wrong != NONE && row->wrong > 0 ? row->wrong : 0;
        for (int i = 0; i < row->rank_count; i++, ranks++) {
            sum += row->per_rank[i].time_us;
            fastest = fmin(fastest, row->per_rank[i].time_us);
            slowest = fmax(slowest, row->per_rank[i].time_us);
        }
    } while (++*at < record->result_count && record->results[*at].key.group > 0);
    double time_us = ranks == 0                      ? NAN
                     : average == AVERAGE_FIRST_RANK ? first->per_rank[0].time_us
                     : average == AVERAGE_FASTEST    ? fastest
                     : average == AVERAGE_SLOWEST    ? slowest
                                                     : sum / ranks;
    double faster_by = time_us == 0 ? 1 : first->time_us / time_us; // an empty call may take none
    return (struct placement_figures){time_us, first->algbw_gb_s * faster_by,
                                      first->busbw_gb_s * faster_by, wrong};
}

bool paired_row_next(const struct record *record, enum average average, int *at,
                     struct paired_row *row)
{
    while (*at < record->result_count && record->results[*at].key.test != TEST_BANDWIDTH)
        ++*at;
    if (*at == record->result_count)
        return false;
    row->first = &record->results[*at];
    row->placements[0] = row->placements[1] = take_placement(record, average, at);
    struct result_key twin = row->first->key;
    twin.in_place = true;
    row->has_both = !row->first->key.in_place && *at < record->result_count &&
                    result_keys_equal(&twin, &record->results[*at].key);
    if (row->has_both)
        row->placements[1] = take_placement(record, average, at);
    else
        row->placements[!row->first->key.in_place].wrong = NONE;
    return true;
}

enum average paired_rows_average(const struct record *record, int64_t given)
{
    given = given == NONE ? record->average : given;
    return given >= AVERAGE_FIRST_RANK && given <= AVERAGE_SLOWEST ? (enum average)given
                                                                   : AVERAGE_MEAN;
}

double paired_rows_mean_busbw(const struct record *record, enum average average)
{
    double sum = 0;
    int count = 0;
    struct paired_row row;
    for (int at = 0; paired_row_next(record, average, &at, &row);) {
        double both = row.placements[0].busbw_gb_s + row.placements[1].busbw_gb_s;
        sum += isfinite(both) ? both : 0;
        count += isfinite(both) ? 2 : 0;
    }
    return count > 0 ? sum / count : NAN;
}

double paired_rows_least_busbw(const struct record *record)
{
    return PASSING_SHARE * record->min_mean_busbw_gb_s;
}

void judge_mean_busbw(struct record *record)
{
    double mean = paired_rows_mean_busbw(record, paired_rows_average(record, NONE));
    if (!record->finished || !(mean < paired_rows_least_busbw(record)) ||
        record_findings(record, SEVERITY_FAIL) & FINDING_BIT(FINDING_BELOW_CRITERIA))
        return;
    struct new_finding finding = finding_start(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH);
    text_add(&finding.message, "The mean busbw is %s GB/s, under 0.9 of NCCL_TESTS_MIN_BW=%.10g.",
             label_figure(mean).chars, record->min_mean_busbw_gb_s);
    text_add(&finding.remedy,
             "Run ddpbench --tests links in the same way to find a slow rank or path.");
    record_add_finding(record, &finding);
}
