// What several formats derive from a record, so that they all say the same.
#pragma once

#include "record/record.h"

extern const char *const scope_words[]; // "inside nodes"

int summary_count_findings(const struct record *record, enum severity severity);

// "wrong-data, slow-rank"
void summary_name_findings(struct text *text, finding_set findings);

// The rows of all tests in one shape: the results, and then the workloads.
static inline int summary_row_count(const struct record *record)
{
    return record->result_count + record->workload_count;
}
struct result summary_row(const struct record *record, int index);

// "allreduce float32 sum" or "gpt-neox-1.4b float32", with all else that tells rows apart.
void summary_name_row(struct text *text, const struct record *record, int index);
void summary_name_result(struct text *text, const struct record *record,
                         const struct result_key *key);

// False for a barrier.
bool summary_has_data(const struct result_key *key);

// If so, they stand for its results that passed, which are only their calls.
bool summary_has_workloads(const struct record *record, int test);

// Other results with a size and a time, of whatever test, get the table and curves of a sweep.
bool summary_is_in_sweep(const struct record *record, const struct result *row);
bool summary_same_sweep(const struct result_key *a, const struct result_key *b);

// A row of copy or compute, in which each rank's time is of its device alone.
// The collective that runs beside the products of a soak is not one: it has an operation.
static inline bool summary_is_of_devices(const struct result_key *key)
{
    return (key->test == TEST_COPY || key->test == TEST_COMPUTE) && key->op == NONE &&
           key->dtype != NONE;
}

double summary_device_rate(const struct result_key *key, double time_us);
const char *summary_device_unit(const struct result_key *key); // "GB/s" or "TFLOPS"
// Adds a line for each row of copy or compute. False, with nothing added, for another test.
bool summary_describe_devices(struct text *lines, const struct record *record, int test);
bool summary_has_device_figures(const struct device_identity *device);
bool summary_devices_were_compared(const struct record *record); // some, with others of their model

// One size of a sweep. Its groups are recorded together, from group 0 up.
struct sweep_point {
    const struct result *rows;
    int count;
    const struct result *slowest, *fastest;
    int64_t wrong;
};
struct sweep_point summary_point(const struct record *record, int first);

struct mark_counts {
    int all, of_status[MARK_MISSED + 1];
    int unmarked; // sizes that the baseline lacks
};
struct mark_counts summary_marks(const struct record *record, enum mark_kind kind);

// Whether it was missed, in a run that fails by marks of its kind. A lone shortfall only warns.
bool summary_mark_fails(const struct record *record, const struct mark *mark);

// Links and devices, which get no marks for it.
bool summary_parts_had_baseline(const struct record *record);

// "1:02:03"
struct label summary_clock(double seconds);

// How many cycles ran, how many had a fault, and how the figures drifted. There must be a history.
void summary_soak(struct text *body, const struct record *record);

// The phase or test that a span of the timeline is part of, as a wait is; else NULL.
const struct span *summary_enclosing_span(const struct record *record, int index);

struct rank_summary {
    double best[SCOPE_COUNT][2]; // in GB/s, as the sender and as the receiver
    int worst_link[SCOPE_COUNT]; // enum link_status
    double time_us;              // at the sweep's last size
    finding_set findings;        // a bit for each id that names it
};

// One for each rank. The caller frees them.
struct rank_summary *summary_ranks(const struct record *record);

// With its best partner, in its slower direction.
double summary_scope_speed(const struct rank_summary *rank, int scope);

// Between nodes if it has been measured there, else inside its own.
double summary_link_speed(const struct rank_summary *rank);

// The ranks of one node, or of one host name if the job stopped before its nodes were known.
struct node_summary {
    const struct rank_record **ranks;
    int rank_count;
    bool has_status[RANK_FAULTY + 1]; // whether any of its ranks has
};

struct node_list {
    struct node_summary *nodes;
    int count;
    const struct rank_record **by_node;
};
struct node_list summary_nodes(const struct record *record);
void node_list_free(struct node_list *list);

// Without its domain.
struct host_name summary_short_host(const char *host);

// "gpu03", or "gpu03.site (Slurm: gpu03)" where the names differ.
void summary_name_node(struct text *text, const struct rank_record *rank);

// "16 ranks on 2 nodes"
void summary_name_scale(struct text *text, const struct record *record);

// "NVIDIA H100", "NVIDIA H100 and others", "host memory"; nothing until a back end is chosen.
void summary_name_devices(struct text *text, const struct record *record);

// How each test and the whole run came out, for every format to show.

enum outcome {
    OUTCOME_NOT_ASKED,
    OUTCOME_NOT_RUN,
    OUTCOME_UNFINISHED,
    OUTCOME_SKIPPED,
    OUTCOME_PASS,
    OUTCOME_FAIL,
};
extern const char *const outcome_names[];
extern const char *const verdict_words[]; // "PASS"

// Here the set-up checks count as the test NONE.
enum outcome outcome_of(const struct record *record, int test);
bool outcome_has_measured(const struct record *record, int test); // whether it passed or not
const char *outcome_test_name(int test);

// Each adds whole lines. The first sums up the test's links and rows; it lists the rows if they are
// few, or if asked to.
void outcome_describe(struct text *lines, const struct record *record, int test, bool lists_all);
void outcome_notes(struct text *lines, const struct record *record, int test);

// Adds what the verdict means, or nothing if the findings say it all.
void outcome_verdict(struct text *body, const struct record *record);

// The same, but for a failure it also names the findings that caused it.
void outcome_headline(struct text *body, const struct record *record);

// Beyond this, a link of almost any speed would pass.
enum { HOPELESS_RESOLUTION_PERCENT = 99 };
