// The plain data of a run. Tests fill it, the judge reads and marks it, renderers only read it.
// What does not exist is NONE in an integer, NaN in a double and "" in a string. schema.c says what
// each stored member means.
#pragma once

#include "base/alloc.h"
#include "base/names.h"
#include "base/text.h"
#include "record/cluster.h"
#include "record/histogram.h"
#include "record/tests.h"

#include <math.h>

enum { RECORD_SCHEMA_VERSION = 1, SENTENCE_BYTES = 256, MOST_MERGED_RUNS = 4096 };

enum verdict { VERDICT_INCOMPLETE, VERDICT_PASS, VERDICT_FAIL };
enum rank_status { RANK_UNKNOWN, RANK_OK, RANK_SUSPECT, RANK_FAULTY };
enum result_status { RESULT_PASS, RESULT_FAIL, RESULT_SKIPPED };
enum link_scope { SCOPE_INTRA_NODE, SCOPE_INTER_NODE, SCOPE_COUNT };
enum link_status { LINK_NOT_JUDGED, LINK_OK, LINK_SLOW, LINK_DEAD };
enum mark_kind { MARK_CRITERIA, MARK_BASELINE, MARK_FOR_INFORMATION };
enum mark_status { MARK_NOT_MEASURED, MARK_MET, MARK_MISSED };
enum test_state { TEST_NOT_ASKED, TEST_NOT_RUN, TEST_STARTED, TEST_FINISHED };
extern const char *const verdict_names[], *const rank_status_names[], *const result_status_names[];
extern const char *const link_scope_names[], *const link_status_names[];
extern const char *const mark_kind_names[], *const mark_status_names[];

struct rank_figures {
    int rank;
    double time_us;
    int64_t wrong;
};

// How a library carries out a collective, in the words of NCCL_ALGO and NCCL_PROTO.
struct method {
    char algorithm[NAME_BYTES], protocol[NAME_BYTES];
};

// What was measured. Rows with equal keys merge.
struct result_key {
    int test; // enum test_id
    char collective[NAME_BYTES];
    int dtype, op;
    bool in_place;
    int root, group;
    int64_t bytes, count;
    char variant[NAME_BYTES]; // "Tree/LL", if the library was held to that
};

struct result {
    struct result_key key;
    int status; // enum result_status
    char reason[SENTENCE_BYTES];
    struct method method; // that the library chose
    int64_t iterations, verified_iterations, wrong;
    double time_us, algbw_gb_s, busbw_gb_s;
    double min_us, p50_us, p90_us, p99_us, max_us;
    int slowest_rank;
    struct rank_figures *per_rank;
    int rank_count;
    struct histogram *histogram; // behind the percentiles; not stored
};

// One direction of one pair.
struct link {
    int ranks[2]; // sender, receiver
    int scope;    // enum link_scope
    int status;   // enum link_status
    int tier;
    int64_t bytes;
    double latency_us, loaded_latency_us;
    double bandwidth_gb_s; // over all cycles of a soak, or in the one that showed it to be slow
    double latest_gb_s, earlier_gb_s; // in this cycle, and over those before it; not stored
    int64_t earlier_cycles;           // not stored
};

struct link_coverage {
    int64_t pairs, possible_pairs; // between nodes: of pairs on the same rail
    int rounds;
    double resolution_percent;       // a link this much slower would have been caught
    char not_judged[SENTENCE_BYTES]; // why no speed was judged
};

struct finding {
    int id;            // enum finding_id
    int severity;      // enum severity
    int test;          // the enum test_id that found it
    bool names_a_path; // its ranks are the ends of a link, and either may be healthy
    bool was_warning;  // --strict made it a failure
    int *ranks;        // only those at fault, ascending
    int rank_count;
    struct host_name *hosts, *switches;
    int host_count, switch_count;
    char *message, *remedy;
    int64_t first_cycle, last_cycle; // in which a test found it, from 1
    uint64_t subject;                // as in a new_finding; not stored
};

struct note {
    int test;
    char text[SENTENCE_BYTES];
    int mark_kind; // of the judgement that it belongs to, or NONE
};

struct setting {
    char name[NAME_BYTES];
    char *value;
};

// One value of one fact about the machines, and who has it.
struct inventory_item {
    char *name, *value;
    char *hosts; // folded into ranges
    int rank_count;
};

// A pass mark or a baseline's figure, beside the row of the sweep that it applies to, or else
// beside the link or the device that does worst by it.
struct mark {
    int kind;   // enum mark_kind
    int status; // enum mark_status
    struct result_key key;
    double min_busbw_gb_s, max_time_us; // the limits, after any tolerance
    double baseline_busbw_gb_s, baseline_time_us;
    double busbw_gb_s, time_us; // as measured
    double min_tflops, tflops;
    bool within_noise; // a baseline's figure was missed, but as healthy reruns miss it
    char source[SENTENCE_BYTES];
};

struct workload_call {
    char collective[NAME_BYTES];
    int64_t bytes;  // of the whole, unsharded buffer
    double time_us; // the mean over steps, on the slowest rank
};

// The replay of one training step.
struct workload {
    int test;   // TEST_DDP or TEST_FSDP
    int status; // enum result_status
    char reason[SENTENCE_BYTES];
    char model[SENTENCE_BYTES];
    int dtype;
    double bucket_mb;          // NaN for PyTorch's own limits, and for fsdp
    int64_t parameters, bytes; // of the model; of all the calls of one step
    int64_t steps, verified_steps, wrong;
    double step_time_us; // the mean over steps of each step's slowest rank
    double fastest_step_us, slowest_step_us;
    double fastest_rank_us; // likewise of its fastest
    int slowest_rank, slowest_call;
    double algbw_gb_s, busbw_gb_s;
    struct workload_call *calls; // of one step, in the order of issue
    int call_count;
};

// A stretch of a soak. Neighbours merge as the soak grows, so that there are never many.
struct epoch {
    int64_t first_cycle, cycles;
    char ended[NAME_BYTES]; // UTC
    double elapsed_s;       // at its end, since the tests began
    double busbw_gb_s,
        worst_busbw_gb_s; // at the sweep's largest size: the mean, and the worst cycle
    double latency_us, worst_latency_us; // at its smallest size, or else of the barrier
    int64_t faulty_cycles;               // in which a test found a fault
};

// A phase or a test on one rank, from the start of the job. Clocks are aligned at one meeting.
struct span {
    int rank;
    char name[NAME_BYTES];
    double start_us, duration_us;
};

// How messages speak of one vendor's hardware.
struct vendor_terms {
    const char *device, *tool; // "GPU", "nvidia-smi"
    const char *device_remedy; // for a device that has failed
    const char *node_remedy;   // for a hang in which no network has a part
};

struct record {
    int schema_version;
    char version[NAME_BYTES];
    int command; // enum command: a run, the set-up checks alone, or merged runs
    int verdict; // enum verdict
    int exit_code;
    char started[NAME_BYTES]; // UTC
    double elapsed_s;
    int64_t seed;
    int64_t run_id; // random, so that a rank can tell this run's file from another's
    char backend[NAME_BYTES], library[96], memory[NAME_BYTES];
    char backend_reason[SENTENCE_BYTES];
    char network[96]; // that the library chose between nodes
    char slurm_job_id[NAME_BYTES];
    char set_up_summary[SENTENCE_BYTES]; // what the set-up checks saw, if they found nothing
    char mpi_library[96], mpi_threads[NAME_BYTES];
    int nodes;
    bool verified, strict, loopback;
    int split; // enum split
    int64_t split_size;
    bool groups_not_compared, groups_inside_nodes;
    int64_t aggregation, blocking;                 // -m and -z
    int64_t graph_launches, registration, average; // -G, -R and -a
    double min_mean_busbw_gb_s;                    // NCCL_TESTS_MIN_BW
    bool set_up;                                   // the set-up checks have been made
    bool finished;                                 // the run was not cut short
    bool was_stopped;                              // by a watchdog, which has had the last word
    int64_t cycles;                                // completed
    char interrupted_by[NAME_BYTES];
    char usage_error[2 * SENTENCE_BYTES];
    char output_error[2 * SENTENCE_BYTES]; // a report could not be written
    int tests[TEST_COUNT];                 // enum test_state
    struct link_coverage coverage[SCOPE_COUNT];
    bool links_on_few_channels; // between nodes, one pair may not have filled its link

    double bisection_gb_s;
    struct node_limit drain_limit;

    // A merged report holds whole runs. The rest of it is derived from them, and it has no ranks.
    struct record *runs;
    struct node_record *node_verdicts;
    int run_count, node_verdict_count;

    struct setting *settings;
    struct network_switch *switches;
    struct finding *findings;
    struct note *notes;
    struct rank_record *ranks;
    struct result *results;
    struct link *links;
    struct workload *workloads;
    struct mark *marks;
    struct inventory_item *inventory;
    struct epoch *history;
    struct span *timeline;
    int setting_count, finding_count, note_count, rank_count, result_count, link_count;
    int workload_count, mark_count, inventory_count, epoch_count, span_count, switch_count;

    const struct vendor_terms *terms; // of the back end; not stored
    const char *shown_node;           // --node; not stored
    finding_set waived;               // not stored
    int next_merge;                   // where the search for a row starts; not stored
};

extern const struct vendor_terms host_terms; // until a back end is chosen

void record_init(struct record *record);
void record_free(struct record *record);

// The runs that it merges, or else itself.
static inline const struct record *record_runs(const struct record *record, int *count)
{
    *count = record->run_count > 0 ? record->run_count : 1;
    return record->run_count > 0 ? record->runs : record;
}

// Moves a run, or all those of a merged report, to the end of `merged`.
void record_merge(struct record *merged, struct record *stored);

// Makes `count` ranks, of which nothing is known yet.
void record_set_rank_count(struct record *record, int count);

static inline bool record_uses_nics(const struct record *record)
{
    return record->nodes > 1 || record->loopback;
}

static inline bool record_has_devices(const struct record *record)
{
    return record->rank_count > 0 && record->ranks[0].device.is_present;
}

// By host name, if the job stopped before its nodes were known.
bool record_same_node(const struct record *record, int rank, int other);

// 0 in a node or an NVLink domain, 1 under one leaf, and one more for each level of switches above
// that; NONE if the switches are not known.
int record_tier(const struct record *record, int rank, int other);

bool result_keys_equal(const struct result_key *a, const struct result_key *b);

// "allreduce float32 sum", and " under Tree/LL" for a variant.
void result_name_case(struct text *text, const struct result_key *key);

// "Ring/LL"; empty if it is not known.
struct label label_method(const struct method *method);

// A row that holds no figure.
struct result result_blank(const struct result_key *key);

// Adds a row, or merges it into the one with its key, and takes over its arrays.
// Times and bandwidths are derived here, from `per_rank` and `histogram`.
struct result *record_merge_result(struct record *record, struct result *row, double bus_factor);

// For a direction that has no entry yet.
struct link *record_new_link(struct record *record, int sender, int receiver);

// A note that is already there is not repeated.
void record_keep_note(struct record *record, const struct note *note);
void record_add_note(struct record *record, int test, const char *format, ...) PRINTF_LIKE(3);

// One value of a fact, and the ranks that have it. Without ranks, it holds for the whole job.
void record_add_inventory(struct record *record, const char *name, const char *value,
                          const int *ranks, int count);

// The value of an option, as it could be typed, for showing; NULL if it had none.
const char *record_setting(const struct record *record, const char *name);

// Notes why the groups of a split run are not compared.
void groups_note_not_compared(struct record *record, const char *why);

// Whether the sweep was split so that no traffic left a node.
static inline bool groups_are_local(const struct record *record)
{
    return record->split == SPLIT_NODE || record->groups_inside_nodes;
}
bool groups_were_compared(const struct record *record);

// A comparison that would pass a link at half its peers' speed is not claimed as one.
enum { USEFUL_RESOLUTION_PERCENT = 50 };

// The ids of the findings that are at least this grave.
finding_set record_findings(const struct record *record, enum severity least);

// Ranks that share a device slow each other, so their speed says nothing.
bool record_devices_are_shared(const struct record *record);

// A finding in the making. record_add_finding() empties it.
struct new_finding {
    enum finding_id id;
    enum severity severity;
    int test;
    bool names_a_path;
    int *ranks; // in any order, repeats allowed
    int rank_count;
    int *switches; // among the record's
    int switch_count;
    uint64_t subject; // tells apart those that name the same ranks or none: a group's number, say
    struct text message, remedy;
    int64_t first_cycle, last_cycle; // of a finding that this one replaces; 0 for the present cycle
};

// With the severity that the id has by default.
struct new_finding finding_start(enum finding_id id, int test);
void finding_blame(struct new_finding *finding, int rank);
void finding_discard(struct new_finding *finding);

// Applies --waive and --strict, and the id's own remedy if it has none. One that recurs in a later
// cycle only extends the earlier finding, so that a soak stays in constant memory.
void record_add_finding(struct record *record, struct new_finding *finding);

// Applies the record's --waive and --strict to a finding that is already in it.
void record_weigh_finding(const struct record *record, struct finding *finding);

bool record_waives(const struct record *record, enum finding_id id);

void record_remove_finding(struct record *record, int index);

// "rank 19 (gpu03, GPU 3)", "ranks 0-7 (gpu[01-02])". Ascending, without repeats.
void record_name_ranks(const struct record *record, struct text *text, const int *ranks, int count);
void record_name_rank(const struct record *record, struct text *text, int rank);
void record_name_blamed(const struct record *record, struct text *text,
                        struct new_finding *finding);

// The course of a soak, in constant memory.
enum { MOST_EPOCHS = 128 };

// Adds one cycle. Every epoch but the last holds as many cycles as the first.
void history_add(struct record *record, const struct epoch *cycle);

// One epoch for `count` neighbours, of which there must be at least one.
struct epoch history_sum(const struct epoch *epochs, int count);

// Whether any test got as far as a result.
bool judge_anything_ran(const struct record *record);

// Derives the verdict, the exit code, each rank's status and each node's verdict from the findings.
// Nothing else sets them, so the reports and the exit code always agree.
void judge_verdict(struct record *record);

// For a record from a file, which anyone may have edited: adds a finding for each kind of fault
// that the data shows and no finding reports. False if it claims a failure that is still
// unexplained.
bool judge_stored_data(struct record *record);
