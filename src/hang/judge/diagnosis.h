// What the rules about a stopped job share: the evidence, and the ways to file a finding.
#pragma once

#include "hang/judge/reach.h"
#include "job/rank_state.h"

struct diagnosis {
    struct record *record;
    const struct job_state *job_state;
    const struct rank_state *states; // by rank
    int size;
    const struct rank_state *example; // whose account of the phase is quoted
    bool *was_probed, *was_heard;
    bool *is_explained; // its trouble, or its partner's, already has a finding
    bool has_quoted_library;

    struct tcp_probe *tcp_probes;
    struct reach_map reach;
    bool *is_cut_off; // by node: none of its ranks is heard, and none is known to be merely stopped
};

// "the links test (transfer, 16 MiB, call 2)"
void diagnosis_add_location(struct text *text, const struct rank_state *state);

// A finding that says where the job stopped.
struct new_finding diagnosis_start_finding(const struct diagnosis *diagnosis, enum finding_id id);

// The first finding also quotes the library's own view of the hang.
void diagnosis_add(struct diagnosis *diagnosis, struct new_finding *finding);

// Files the finding if it blames anyone, with the blamed ranks as the subject of `what`.
void diagnosis_blame(struct diagnosis *diagnosis, struct new_finding *finding, const char *what,
                     const char *remedy);

void diagnosis_add_dead_links(struct diagnosis *diagnosis, struct paths *paths,
                              const char *evidence);

// A lost rank, a lack of descriptors, or reports that hold the job up. True if there is one.
bool judge_known_causes(struct diagnosis *diagnosis);

// The network as a whole. The first call fills in the last three members, which the caller frees.
void survey_network(struct diagnosis *diagnosis);
// An MTU, a firewall or a switch that keeps MPI's own messages from passing. True if there is one.
bool judge_network(struct diagnosis *diagnosis);
// The same where all ranks are heard, and only the TCP probes fail.
bool judge_library_network(struct diagnosis *diagnosis);

// What follows from the probes that went unanswered.

// Ranks that nobody hears. True if the judge's own node is cut off, which explains all the rest.
bool judge_silence(struct diagnosis *diagnosis);

// Ranks that are heard, but not by each other.
void judge_cuts(struct diagnosis *diagnosis);

// Fills in what the record lacks of the ranks' hosts and nodes, if the job stopped early.
void diagnose_hosts(struct record *record, const struct job_state *job_state);

// Adds the findings that explain why the job stopped: at least one, unless it is an output error.
void diagnose_stop(struct record *record, const struct job_state *job_state);
