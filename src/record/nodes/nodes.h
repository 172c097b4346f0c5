// The verdict on each node, from one run or from several. docs/dev/reports.md gives the rules.
#pragma once

#include "record/record.h"

typedef unsigned test_set;
#define TEST_BIT(test) (1U << (test))

// Findings are kept by the test that found them. The first place is for those of no test.
enum { ORIGINS = TEST_COUNT + 1 };
#define ORIGIN(test) ((test) + 1)

static inline finding_set of_any_origin(const finding_set by_origin[ORIGINS])
{
    finding_set ids = 0;
    for (int origin = 0; origin < ORIGINS; origin++)
        ids |= by_origin[origin];
    return ids;
}

// What a speed can be held against.
enum reference { AGAINST_PEERS, AGAINST_MARKS, AGAINST_BASELINE, REFERENCE_COUNT };

// Why a finding rejects no node.
enum exemption {
    EXEMPTION_WARNING,      // it does not fail the run, or only under --strict
    EXEMPTION_SET_UP,       // it is a mistake in the set-up or the software
    EXEMPTION_OUTSIDE_TEST, // it happened at start-up or teardown
    EXEMPTION_LINK,         // either end may be healthy
    EXEMPTION_SUSPECT,      // a stoppage that may have begun elsewhere
    EXEMPTION_SWITCH,
    EXEMPTION_NOBODY_NAMED,
    EXEMPTION_NO_NAME,   // the node's name is unknown, or another node has it too
    EXEMPTION_EXPLAINED, // the node is slow, but so may its set-up or its switch make it
    EXEMPTION_COUNT,
};

// One node in one run. Later runs take away from its faults, doubts, cut_short and spoiled.
struct node_run {
    struct run_nodes *run;
    const struct rank_record *rank; // one of its own; NULL if it may or may not have taken part
    char name[HOST_BYTES];          // empty if it has none of its own
    bool has_slurm_name;
    int node; // its place in the judgement
    int ranks, devices, granted_devices;

    finding_set faults[ORIGINS]; // convict it
    finding_set doubts[ORIGINS]; // fail the run and may be its fault, or keep it from being tested
    finding_set named, warnings; // at any severity; as warnings
    finding_set excuses, own_excuses; // set-up findings that may slow it; those that not all share
    finding_set slow_switches;        // findings about the switches above it
    finding_set excused;              // would have convicted it
    int counted_in;                   // the last finding, from 1, that was seen to name it

    test_set cut_short, spoiled, judged[REFERENCE_COUNT];
    test_set unmeasured; // though the baseline has figures of them
    bool is_network_judged;
    uint64_t gaps; // that keep this run from counting in its favour
};

struct run_nodes {
    const struct record *record;
    struct node_run *list; // by name
    int count;
    struct node_run **of_rank; // NULL where the host is unknown
    bool lacks_hosts;

    test_set asked, cut_short, spoiled;
    bool uses_network, shares_devices;
    finding_set doubts[ORIGINS]; // of all its nodes
    finding_set exempt[EXEMPTION_COUNT], excuses;

    // Doubts that a later run has dispelled for some node, and that remain for one not rejected.
    finding_set dispelled[ORIGINS], remaining[ORIGINS];
    bool is_still_cut_short;
};

struct node_judgement {
    struct node_record *nodes; // by name
    int count;
    struct run_nodes *runs;
    int run_count;
};

// It points into the record.
struct node_judgement nodes_judge(const struct record *record);
void node_judgement_free(struct node_judgement *judgement);

// Gives a merged report the findings that still stand, and all else that follows from its runs.
void nodes_sum_up_runs(const struct node_judgement *judgement, struct record *merged);

// By Slurm's name, or else by the full or the short host name. NONE unless just one has it.
int nodes_find(const struct node_record *nodes, int count, const char *name);

// Whether the finding convicts the node of this rank, which it names, and still does.
bool run_convicts(const struct run_nodes *run, const struct finding *finding, int rank);

// The steps that judge one run, in order.
void run_find_nodes(struct run_nodes *run);
void run_weigh_findings(struct run_nodes *run);
void run_weigh_coverage(struct run_nodes *run);

// The tests of `earlier` that `later` made again, as widely and for about as long.
test_set run_repeats(const struct record *later, const struct record *earlier);

// By their clocks.
bool run_began_before(const struct record *run, const struct record *other);
