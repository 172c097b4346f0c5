// What several formats derive from a record, so that they all say the same.
#ifndef REPORT_SUMMARY_H
#define REPORT_SUMMARY_H

#include "record/record.h"

// Adds what the verdict means, or nothing if the findings say it all.
void summary_verdict(struct text *body, const struct record *record);

// The same, but for a failure it also names the findings that caused it.
void summary_headline(struct text *body, const struct record *record);

enum standing {
    STANDING_NOT_ASKED,
    STANDING_NOT_RUN,
    STANDING_UNFINISHED,
    STANDING_SKIPPED,
    STANDING_PASS,
    STANDING_FAIL,
};
extern const char *const standing_names[];

// How a test came out, or the set-up checks for NONE.
enum standing summary_standing(const struct record *record, int test);
const char *summary_test_name(int test);

// Whether the run was compared with one.
bool summary_has_baseline(const struct record *record);

// Whether it was missed, in a run that fails by marks of its kind. A lone shortfall only warns.
bool summary_mark_fails(const struct record *record, const struct mark *mark);

// "allreduce float32 sum", with all else that tells one result from another.
void summary_name_result(struct text *text, const struct record *record,
                         const struct result_key *key);

// The host of a result's group in a run split by node; else "".
const char *summary_group_host(const struct record *record, int node);

// "gpt-neox-1.4b float32, buckets of 25 MiB"
void summary_name_workload(struct text *text, const struct workload *workload);

// How many pairs were measured, how fast they were and how finely they were judged.
void summary_links(struct text *body, const struct record *record, int scope);

// "1:02:03"
struct label summary_clock(double seconds);

// How many cycles ran, how many had a fault, and how the figures drifted. There must be a history.
void summary_soak(struct text *body, const struct record *record);

// Of the bandwidths of one scope's links, from 0 for the least to 1 for the most. NaN if none.
double summary_link_quantile(const struct record *record, int scope, double share);

// The phase or test that a span of the timeline is part of, as a wait is; else NULL.
const struct span *summary_enclosing_span(const struct record *record, int index);

struct rank_summary {
    double sent[SCOPE_COUNT], received[SCOPE_COUNT]; // its best, in GB/s
    int worst_link[SCOPE_COUNT];                     // enum link_status
    double time_us;                                  // at the sweep's last size
    uint64_t findings;                               // a bit for each id that names it
};

// One for each rank. The caller frees them.
struct rank_summary *summary_ranks(const struct record *record);

// With its best partner, in its slower direction.
double summary_scope_speed(const struct rank_summary *rank, int scope);

// Between nodes if it has been measured there, else inside its own.
double summary_link_speed(const struct rank_summary *rank);

// "wrong-data, slow-rank"
void summary_name_findings(struct text *text, uint64_t findings);

// The ranks of one node, or of one host name if the job stopped before its nodes were known.
struct node_summary {
    const struct rank_record **ranks;
    int rank_count;
};

struct node_list {
    struct node_summary *nodes;
    int count;
    const struct rank_record **by_node;
};
struct node_list summary_nodes(const struct record *record);
void node_list_free(struct node_list *list);

// "gpu03", or "gpu03.site (Slurm: gpu03)" where the names differ.
void summary_name_node(struct text *text, const struct rank_record *rank);

#endif
