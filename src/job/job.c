#include "job/job.h"

#include "job/mpi_library.h"
#include "job/signals.h"

enum { TAG_HANDSHAKE = TREE_TAG + 1 };

static void require(struct job *job, bool ok)
{
    if (!ok)
        progress_fail(job->progress, &job->error);
}

#define REQUIRE(job, function, ...) require(job, CHECK_MPI(&(job)->error, function, __VA_ARGS__))

static void end_meeting(struct job *job, bool ok)
{
    require(job, ok);
    progress_activity(job->progress, ACTIVITY_WORKING);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that mpi_await completes

// Starts a non-blocking collective, and sleeps until it is done.
#define MEET(job, function, ...)                                 \
    do {                                                         \
        MPI_Request request;                                     \
        progress_meeting((job)->progress);                       \
        REQUIRE(job, function, __VA_ARGS__, &request);           \
        end_meeting(job, mpi_await(&request, 1, &(job)->error)); \
    } while (0)

// The same for a call that only comes in a blocking form.
#define MEET_BLOCKING(job, function, ...) \
    (progress_meeting((job)->progress),   \
     end_meeting(job, CHECK_MPI(&(job)->error, function, __VA_ARGS__)))

static void map_nodes(struct job *job)
{
    int first_rank = job->rank;
    MEET(job, MPI_Ibcast, &first_rank, 1, MPI_INT, 0, job->node_comm);
    job->node_of = NEW_ARRAY(int, job->size);
    job->local_rank_of = NEW_ARRAY(int, job->size);
    progress_meeting(job->progress);
    end_meeting(job,
                tree_gather(job->control, &first_rank, job->node_of, sizeof(int), &job->error));
    job_broadcast(job, REPORTER, job->node_of, (size_t)job->size * sizeof(int));

    int *members = NEW_ARRAY(int, job->size);
    job->backup = job->size - 1;
    for (int rank = 0; rank < job->size; rank++) {
        int first = job->node_of[rank];
        job->node_of[rank] = first == rank ? job->node_count++ : job->node_of[first];
        job->local_rank_of[rank] = members[job->node_of[rank]]++;
        if (job->node_of[rank] != job->node_of[REPORTER])
            job->backup = rank;
    }
    job->node = job->node_of[job->rank];
    job->local_rank = job->local_rank_of[job->rank];
    job->local_size = members[job->node];
    free(members);
}

// As in the tree of the bookkeeping, except that each recorder sees the other die.
static int lifeline_parent(const struct job *job, int rank)
{
    return rank == job->backup ? REPORTER : rank & (rank - 1);
}

void job_share_contacts(struct job *job)
{
    struct addresses addresses = progress_read(job->progress).addresses;
    struct contact own = lifelines_contact(&job->progress->lifelines, &addresses);
    struct contact *all = NEW_ARRAY(struct contact, job->size);
    progress_meeting(job->progress);
    end_meeting(job, tree_gather(job->control, &own, all, sizeof own, &job->error));
    job_broadcast(job, REPORTER, all, (size_t)job->size * sizeof own);
    progress_contacts(job->progress, all);
}

static void tie_lifelines(struct job *job)
{
    struct lifelines *lifelines = &job->progress->lifelines;
    bool spans_nodes = job->node_count > 1, listens = spans_nodes;
    for (int rank = job->rank + 1; rank < job->size; rank++)
        listens |= lifeline_parent(job, rank) == job->rank;
    if (listens)
        lifelines_listen(lifelines, spans_nodes);
    job_share_contacts(job);
    struct contact own = progress_contact(job->progress, job->rank),
                   parent = progress_contact(job->progress, lifeline_parent(job, job->rank));
    if (!spans_nodes)
        progress_contacts(job->progress, NULL);
    bool has_parent = job->rank != REPORTER;
    bool is_local = job->node_of[lifeline_parent(job, job->rank)] == job->node;
    sigset_t mask = signals_defer(); // a host program's timer would cut the call short
    int call =
        has_parent ? lifelines_call(lifelines, &parent, is_local ? NULL : &own.addresses) : NONE;
    signals_resume(&mask);
    job_meet(job);
    lifelines_answer(lifelines, spans_nodes);
    job_meet(job);
    if (job_any(job, has_parent && !lifelines_confirm(lifelines, call, parent.secret)))
        progress_lacks_lifelines(job->progress);
}

void job_join(struct job *job, MPI_Comm parent, struct progress *progress)
{
    *job = (struct job){.progress = progress};
    MEET_BLOCKING(job, MPI_Comm_dup, parent, &job->control);
    REQUIRE(job, MPI_Comm_set_errhandler, job->control, MPI_ERRORS_RETURN);
    REQUIRE(job, MPI_Comm_set_name, job->control, "ddpbench.control");
    REQUIRE(job, MPI_Comm_rank, job->control, &job->rank);
    REQUIRE(job, MPI_Comm_size, job->control, &job->size);
    progress->lifelines.own.rank = job->rank;
    MEET_BLOCKING(job, MPI_Comm_split_type, job->control, MPI_COMM_TYPE_SHARED, job->rank,
                  MPI_INFO_NULL, &job->node_comm);
    map_nodes(job);
    tie_lifelines(job);
}

void job_leave(struct job *job)
{
    job_free_comm(job, &job->node_comm);
    job_free_comm(job, &job->control);
    free(job->node_of);
    free(job->local_rank_of);
    job->node_of = job->local_rank_of = NULL;
}

void job_max(struct job *job, double *values, int count)
{
    MEET(job, MPI_Iallreduce, MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, job->control);
}

bool job_any(struct job *job, bool mine)
{
    double any = mine;
    job_max(job, &any, 1);
    return any > 0;
}

int job_first(struct job *job, bool mine)
{
    double from_the_end = mine ? job->size - job->rank : 0;
    job_max(job, &from_the_end, 1);
    return from_the_end > 0 ? job->size - (int)from_the_end : NONE;
}

void job_meet(struct job *job)
{
    MEET(job, MPI_Ibarrier, job->control);
}

void job_align(struct job *job)
{
    MEET_BLOCKING(job, MPI_Barrier, job->control);
}

void job_broadcast(struct job *job, int root, void *data, size_t bytes)
{
    progress_meeting(job->progress);
    end_meeting(job, tree_broadcast(job->control, root, data, bytes, &job->error));
}

static bool copy(struct job *job, int from, int to, void *data, size_t bytes)
{
    if (from != to && job->rank == from)
        return tree_copy(job->control, SEND_TO, to, data, bytes, &job->error);
    if (from != to && job->rank == to)
        return tree_copy(job->control, RECEIVE_FROM, from, data, bytes, &job->error);
    return true;
}

void job_send_to_recorders(struct job *job, int owner, void *data, size_t bytes)
{
    progress_meeting(job->progress);
    end_meeting(job, copy(job, owner, REPORTER, data, bytes) &&
                         copy(job, REPORTER, job->backup, data, bytes));
}

void *job_gather(struct job *job, const void *mine, size_t bytes)
{
    void *all = job_keeps_record(job) ? alloc_array((size_t)job->size, bytes) : NULL;
    progress_meeting(job->progress);
    end_meeting(job, tree_gather(job->control, mine, all, bytes, &job->error) &&
                         copy(job, REPORTER, job->backup, all, (size_t)job->size * bytes));
    return all;
}

void job_scatter(struct job *job, const void *all, void *mine, size_t bytes)
{
    progress_meeting(job->progress);
    end_meeting(job, tree_scatter(job->control, all, mine, bytes, &job->error));
}

void *job_share_in_node(struct job *job, const void *mine, size_t bytes)
{
    void *all = alloc_array((size_t)job->local_size, bytes);
    MEET(job, MPI_Iallgather, mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE,
         job->node_comm);
    return all;
}

MPI_Comm job_split(struct job *job, int group)
{
    MPI_Comm part;
    MEET_BLOCKING(job, MPI_Comm_split, job->control, group == NONE ? MPI_UNDEFINED : group,
                  job->rank, &part);
    return part;
}

void job_free_comm(struct job *job, MPI_Comm *comm)
{
    if (*comm != MPI_COMM_NULL)
        REQUIRE(job, MPI_Comm_free, comm);
}

void job_handshake(struct job *job, int partner)
{
    // The first exchange may find the partner asleep. After it, both are polling.
    for (int exchange = 0; exchange < 2; exchange++) {
        MPI_Request requests[2];
        progress_activity(job->progress, ACTIVITY_MEETING);
        REQUIRE(job, MPI_Irecv, NULL, 0, MPI_BYTE, partner, TAG_HANDSHAKE, job->control,
                &requests[0]);
        REQUIRE(job, MPI_Isend, NULL, 0, MPI_BYTE, partner, TAG_HANDSHAKE, job->control,
                &requests[1]);
        end_meeting(job, mpi_await(requests, 2, &job->error));
    }
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
