// The ranks, and the bookkeeping between them. None of it uses a communicator under test.
// No rank talks to more than a few others, however large the job is.
// An MPI error here goes to the watchdog, and the function does not return.
#pragma once

#include "job/progress.h"

#include <mpi.h>

// Rank 0 reports. A backup, on another node if there is one, keeps the same record in case rank 0
// is the one that stops. These two are the recorders.
enum { REPORTER = 0 };

struct job {
    struct progress *progress;
    MPI_Comm control;
    MPI_Comm node_comm;
    int rank, size;
    int backup;
    int node, node_count; // nodes are numbered in the order of their first ranks
    int local_rank, local_size;
    int *node_of, *local_rank_of; // for every rank
    struct error error;
};

// The first exchange. Collective over `parent`, whose error handler is left alone.
void job_join(struct job *job, MPI_Comm parent, struct progress *progress);
void job_leave(struct job *job);

static inline bool job_keeps_record(const struct job *job)
{
    return job->rank == REPORTER || job->rank == job->backup;
}

// The rest are collective over all ranks, which sleep while they wait.

// Tells every rank's progress where the others listen. job_join() has done so once.
void job_share_contacts(struct job *job);

// Replaces each value with its greatest over all ranks.
void job_max(struct job *job, double *values, int count);
bool job_any(struct job *job, bool mine);

// The lowest rank for which `mine` holds, or NONE.
int job_first(struct job *job, bool mine);

void job_meet(struct job *job);

// A meeting from which ranks leave as nearly together as MPI can manage. They spin.
void job_align(struct job *job);

void job_broadcast(struct job *job, int root, void *data, size_t bytes);

// Every rank's `bytes`, in rank order, on the recorders, who free it. NULL elsewhere.
void *job_gather(struct job *job, const void *mine, size_t bytes);

// Each rank's own `bytes` of the reporter's array.
void job_scatter(struct job *job, const void *all, void *mine, size_t bytes);

// Every local rank's `bytes`, on all ranks of this node, who free it.
void *job_share_in_node(struct job *job, const void *mine, size_t bytes);

// The ranks with the same `group`, in rank order; MPI_COMM_NULL for NONE.
MPI_Comm job_split(struct job *job, int group);
void job_free_comm(struct job *job, MPI_Comm *comm);

// Copies `bytes` from rank `owner` to the recorders. Each owner costs the reporter a connection.
void job_send_to_recorders(struct job *job, int owner, void *data, size_t bytes);

// Between two ranks only: returns on both at nearly the same moment.
void job_handshake(struct job *job, int partner);
