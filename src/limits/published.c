#include "limits/criteria.h"

#include "limits/marks.h"

#define GIB (INT64_C(1) << 30)

// Each is the bus bandwidth of a float32 sum allreduce in one node of 8 GPUs.
enum { PUBLISHED_RANKS = 8 };
static const char *const NOT_H200[] = {"H200 NVL", "GH200", NULL};
static const struct {
    const char *device;
    const char *const *not_these;
    double busbw_gb_s;
    int64_t bytes, other_bytes;
    const char *source;
} MARKS[] = {
    {"A100-SXM4", NULL, 228, 8 * GIB, 16 * GIB, "nd96asr_v4 and nd96amsr_a100_v4"},
    {"H100 80GB HBM3", NULL, 460, 16 * GIB, 16 * GIB, "nd96isr_h100_v5, with NVLS"},
    {"H200", NOT_H200, 431, 16 * GIB, 16 * GIB, "nd96isr_h200_v5, with NVLS"},
};

static bool has_size(const struct record *record, const struct criterion *row, int64_t bytes)
{
    for (int i = 0; i < record->result_count; i++) {
        const struct result_key *key = &record->results[i].key;
        if (key->test == TEST_BANDWIDTH && key->bytes == bytes && criterion_suits(row, key))
            return true;
    }
    return false;
}

struct criteria published_criteria(const struct record *record)
{
    struct criteria criteria = {.name = PUBLISHED_CRITERIA};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
        struct criterion *row = APPEND(criteria.rows, criteria.count);
        *row = (struct criterion){
            .test = TEST_BANDWIDTH,
            .collective = "allreduce",
            .bytes = MARKS[i].bytes,
            .min_busbw_gb_s = MARKS[i].busbw_gb_s,
            .max_time_us = NAN,
            .min_tflops = NAN,
            .min_nic_percent = NAN,
            .ranks = PUBLISHED_RANKS,
            .nodes = 1,
            .dtypes = 1 << DTYPE_FLOAT32,
            .ops = 1 << OP_SUM,
            .not_these = MARKS[i].not_these,
        };
        PUT(row->device, "%s", MARKS[i].device);
        PUT(row->source, "Azure's azurehpc-health-checks, %s", MARKS[i].source);
        if (!has_size(record, row, row->bytes) && has_size(record, row, MARKS[i].other_bytes))
            row->bytes = MARKS[i].other_bytes;
    }
    return criteria;
}

void published_note_other_scale(struct record *record, const struct teams *teams)
{
    struct criteria criteria = published_criteria(record);
    for (int i = 0; i < criteria.count; i++) {
        struct criterion row = criteria.rows[i];
        if (criterion_first_fit(&row, record, teams))
            continue;
        row.ranks = row.nodes = NONE;
        if (criterion_first_fit(&row, record, teams))
            marks_note(record, MARK_FOR_INFORMATION,
                       "the published mark for one node of %d %s is %.0f GB/s at %s (%s). On such "
                       "nodes, --split node --criteria published applies it.",
                       PUBLISHED_RANKS, row.device, row.min_busbw_gb_s,
                       label_bytes((uint64_t)row.bytes).chars, row.source);
    }
    criteria_free(&criteria);
}
