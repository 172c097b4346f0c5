// The rows and findings of runs that never took place.
#ifndef TESTS_SYNTHETIC_RUN_H
#define TESTS_SYNTHETIC_RUN_H

#include "record/record.h"
#include "vendor/nvidia/rules/rules.h"
#include "verdicts.h"

#include <math.h>

static inline struct result_key allreduce_key(enum test_id test, int64_t bytes)
{
    return (struct result_key){test, "allreduce", DTYPE_FLOAT32, OP_SUM,   false,
                               NONE, NONE,        bytes,         bytes / 4};
}

// Rank r takes `time_us` + r.
static inline struct result timed_row(struct result_key key, int ranks, int64_t iterations,
                                      double time_us)
{
    struct result row = result_blank(&key);
    row.iterations = row.verified_iterations = iterations;
    row.wrong = 0;
    for (int rank = 0; rank < ranks; rank++)
        *APPEND(row.per_rank, row.rank_count) = (struct rank_figures){rank, time_us + rank, 0};
    return row;
}

static inline struct result *add_timed_row(struct record *record, struct result_key key,
                                           int64_t iterations, double time_us)
{
    struct result row = timed_row(key, record->rank_count, iterations, time_us);
    return record_merge_result(record, &row, 1.5);
}

// `rank` may be NONE.
static inline void add_finding(struct record *record, enum finding_id id, enum severity severity,
                               int rank)
{
    bool is_set_up = finding_exit_codes[id] == EXIT_SETUP;
    struct new_finding finding = finding_start(id, is_set_up ? NONE : TEST_LINKS);
    finding.severity = severity;
    text_add(&finding.message, "Something was found");
    if (rank != NONE) {
        finding_blame(&finding, rank);
        text_add(&finding.message, " on ");
        record_name_rank(record, &finding.message, rank);
    }
    text_add(&finding.remedy, "Something should be done.");
    record_add_finding(record, &finding);
}

// A finished default run on devices, with nothing wrong.
static inline void make_healthy_run(struct record *record, int nodes, int width)
{
    make_even_cluster(record, nodes, width);
    PUT(record->backend, "nccl");
    PUT(record->library, "NCCL (made up)");
    PUT(record->memory, "cuda");
    record->terms = nvidia_rules.terms;
    record->seed = INT64_MAX;
    record->set_up = record->finished = true;
    for (int rank = 0; rank < record->rank_count; rank++) {
        record->ranks[rank].device = (struct device_identity){true, rank % width, "GPU-0",
                                                              "0000:5d:00.0", "A made-up device"};
        struct link *link = record_new_link(record, rank, (rank + 1) % record->rank_count);
        link->bytes = 1 << 28;
        link->bandwidth_gb_s = 48.5;
        link->status = LINK_OK;
    }
    add_timed_row(record, allreduce_key(TEST_CORRECTNESS, 1 << 20), 12, NAN);
    add_timed_row(record,
                  (struct result_key){TEST_BARRIER, "barrier", NONE, NONE, false, NONE, NONE, 0, 0},
                  100, 31);
    for (int64_t bytes = 8; bytes <= INT64_C(8) << 30; bytes *= 1024)
        add_timed_row(record, allreduce_key(TEST_BANDWIDTH, bytes), 20, 30 + (double)bytes / 1e5);
    for (int test = TEST_LINKS; test <= TEST_BANDWIDTH; test++)
        record->tests[test] = TEST_FINISHED;
    record->cycles = 1;
    judge_verdict(record);
}

#endif
