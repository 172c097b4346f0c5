#include "measure/pairs.h"

#include "limits/baseline.h"
static int group_of(const struct job *job, enum link_scope scope, int rank)
{
    return scope == SCOPE_INTRA_NODE ? job->node_of[rank] : job->local_rank_of[rank];
}

static int place_in_group(const struct job *job, enum link_scope scope, int rank)
{
    int place = 0;
    for (int other = 0; other < rank; other++)
        place += group_of(job, scope, other) == group_of(job, scope, rank);
    return place;
}

// NCCL's log tells how many channels it really gave.
static void note_channels(struct session *session)
{
    struct transport *transport = session->backend->transport;
    double negated = -transport->ops->read_log(transport).channels_per_peer;
    if (session->pairs && session->pairs->size == 1)
        negated = -RAIL_CHANNELS;
    job_max(session->job, &negated, 1);
    int channels = (int)-negated;
    struct record *record = session_edit(session);
    if (!record)
        return;
    record->links_on_few_channels = channels < RAIL_CHANNELS;
    if (session->baseline)
        (void)baseline_note_channels(record, session->baseline);
    if (channels == 0)
        record_add_note(record, TEST_LINKS,
                        "NCCL did not say how many channels a pair gets between nodes. With fewer "
                        "than %d it may not fill its link, and a slow link can then pass.",
                        RAIL_CHANNELS);
    else if (channels < RAIL_CHANNELS)
        record_add_note(record, TEST_LINKS,
                        "Between nodes NCCL gave a pair %d channel%s. With fewer than %d it may "
                        "not fill its link, and a slow link can then pass.",
                        channels, plural(channels), RAIL_CHANNELS);
    session_commit(session, false);
}

void pairs_connect(struct session *session, enum link_scope scope)
{
    struct job *job = session->job;
    bool is_inside = scope == SCOPE_INTRA_NODE;
    // One node is the world, and nodes of one rank have no pairs inside.
    if (!session->backend->transport->ops->slows_to_worst_peer || job->node_count == 1 ||
        (is_inside && job->node_count == job->size))
        return;
    session->pair_scope = scope;
    if (!session->backend->transport->has_one_address)
        session->pairs = session_connect(session, group_of(job, scope, job->rank),
                                         is_inside ? PURPOSE_NODE : PURPOSE_RAIL, NULL);
    if (!is_inside)
        note_channels(session);
}

void pairs_disconnect(struct session *session)
{
    struct comm *comm = session->pairs;
    session->pairs = NULL;
    if (comm)
        session_disconnect(session, comm);
}

void pairs_aim(const struct session *session, struct trial *trial, int partner, int direction)
{
    const struct job *job = session->job;
    enum link_scope scope = session->pair_scope;
    trial->collective = &transfer_collective;
    trial->partner = trial->peer = partner;
    trial->comm = NULL;
    if (partner == NONE)
        return;
    trial->comm = session->world;
    if (session->pairs && group_of(job, scope, partner) == group_of(job, scope, job->rank)) {
        trial->comm = session->pairs;
        trial->peer = place_in_group(job, scope, partner);
    }
    trial->root = (job->rank < partner) == (direction == 0) ? trial->comm->rank : trial->peer;
}
