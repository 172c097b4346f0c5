// What each rank says of itself, and of its neighbours, once the job has stopped.
#pragma once

#include "base/error.h"
#include "job/contact.h"

enum phase {
    PHASE_MPI_INIT,
    PHASE_FIRST_EXCHANGE,
    PHASE_DEVICE_SETUP,
    PHASE_COMM_SETUP,
    PHASE_TEST,
    PHASE_TEARDOWN,
    PHASE_LEAVING, // some ranks may already be in MPI_Finalize, where they cannot answer
    PHASE_MPI_FINALIZE,
};

// Between two meetings of all ranks, a rank goes through these in order.
enum activity {
    ACTIVITY_MEETING,  // waiting for other ranks, in bookkeeping
    ACTIVITY_WORKING,  // on something that needs no other rank
    ACTIVITY_CALLING,  // inside the library under test
    ACTIVITY_AWAITING, // waiting for its device to finish the calls
};

enum { MOST_PROBES = 100 };

struct probe {
    int rank;
    bool answered;
};

struct rank_state {
    bool is_present;
    int rank;

    enum phase phase;
    int test;
    char subject[128]; // such as "allreduce float32 sum, 8 MiB"
    enum activity activity;
    uint64_t meetings;   // how many it has entered
    uint64_t calls;      // how many it has entered since the last meeting
    uint64_t first_call; // the number of the first of those, within its subject
    int partner;         // in a pair transfer
    double quiet_s, allowance_s;

    struct error error;
    int left_before;      // a rank that had not entered a barrier which this rank has left
    bool is_writing;      // a report, for which the other ranks wait
    bool lacks_lifelines; // somewhere in the job, so a dead rank may only seem silent
    bool device_is_silent;
    bool device_is_faulty;  // by its own account, which is then the message of `error`
    bool network_is_silent; // TCP segments go unacknowledged, which a stopped process never causes
    struct addresses addresses;

    // Of a rank that is not present, the rest may still have come by way of the launcher.
    char host[HOST_BYTES], slurm_node[HOST_BYTES];
    char switches[SENTENCE_BYTES]; // as topology_own_address() gives them
    int probe_count;
    struct probe probes[MOST_PROBES];
    struct tcp_probe tcp_probes[MOST_TCP_PROBES];
};

// NULL if it has not probed that rank.
static inline struct probe *probe_of(const struct rank_state *state, int other)
{
    for (int i = 0; i < state->probe_count; i++)
        if (state->probes[i].rank == other)
            return (struct probe *)&state->probes[i];
    return NULL;
}

// A process that has died.
struct loss {
    int rank;
    char host[HOST_BYTES];
    char signal[8]; // its name; empty if the process could leave none
};

// All that one rank could gather. Without a way to talk, that is its own state alone.
struct job_state {
    int reporter; // the rank that gathered it
    int rank_count;
    bool could_talk;
    bool data_uses_mpi_network; // so the probes took the same paths as the calls under test
    struct rank_state *states;
    const char *log_hint;       // how a user gets its log; or NULL
    const char *library_status; // what the library says of a hang, in whole sentences; or NULL
    const struct loss *loss;    // or NULL
};

// As opposed to a hang, whether the watchdog noticed it or the library did.
static inline bool has_error(const struct rank_state *state)
{
    return state->error.origin != ERROR_NONE && state->error.origin != ERROR_TIMEOUT;
}

// For a rank that must leave without a verdict.
static inline enum exit_code likely_exit_code(const struct rank_state *own)
{
    if (own->error.origin == ERROR_FILES)
        return EXIT_SETUP;
    return has_error(own) || own->is_writing ? EXIT_ERROR : EXIT_HANG;
}

// The same for the rank that is about to give one. `job_state` is NULL after a signal.
static inline enum exit_code likely_verdict(const struct job_state *job_state)
{
    if (!job_state)
        return EXIT_INTERRUPTED;
    return job_state->loss ? EXIT_ERROR : likely_exit_code(&job_state->states[job_state->reporter]);
}
