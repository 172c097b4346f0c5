// Sweeps and links of clusters that do not exist, for judging by pass marks and baselines.
#ifndef TESTS_SYNTHETIC_SWEEP_H
#define TESTS_SYNTHETIC_SWEEP_H

#include "synthetic_cluster.h"

#include <string.h>

enum { MIB = 1 << 20 };

// `device` is NULL for host memory.
static inline void make_finished_run(struct record *record, int nodes, int width,
                                     const char *device)
{
    make_even_cluster(record, nodes, width);
    record->finished = true;
    record->tests[TEST_BANDWIDTH] = TEST_FINISHED;
    PUT(record->backend, "%s", device ? "nccl" : "mpi");
    for (int rank = 0; device && rank < record->rank_count; rank++) {
        record->ranks[rank].device.is_present = true;
        PUT(record->ranks[rank].device.name, "%s", device);
        PUT(record->ranks[rank].device.uuid, "GPU-%d", rank);
    }
}

// An allreduce of float32 sums, whose bus factor is taken as 1.
static inline struct result *add_size(struct record *record, int group, int64_t bytes,
                                      double busbw_gb_s)
{
    struct result_key key = {TEST_BANDWIDTH, "allreduce", DTYPE_FLOAT32, OP_SUM,   false,
                             NONE,           group,       bytes,         bytes / 4};
    struct result row = result_blank(&key);
    row.iterations = 5;
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct rank_record *own = &record->ranks[rank];
        if (group == NONE || group == (record->split == SPLIT_NODE ? own->node : own->local_rank))
            *APPEND(row.per_rank, row.rank_count) =
                (struct rank_figures){rank, (double)bytes / busbw_gb_s / 1e3, 0};
    }
    return record_merge_result(record, &row, 1);
}

// `expected` is like "fail[4-7] warn[]".
static inline void expect_findings(const struct record *record, const char *expected)
{
    struct text seen = {0};
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        text_add(&seen, "%s%s[", i ? " " : "", severity_names[finding->severity]);
        text_add_ranges(&seen, finding->ranks, finding->rank_count);
        text_add(&seen, "]");
    }
    assert_string_equal(text_chars(&seen), expected);
    text_free(&seen);
}

static inline void expect_within(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' lacks '%s'", text, part);
}

#endif
