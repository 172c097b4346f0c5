#include "suite/links/pairs.h"

#include "base/numbers.h"
#include "base/sort.h"
#include "base/sysfile.h"
#include "limits/baseline.h"

// The size grows until a typical transfer is long enough to time well, or the slowest too long.
static const double ENOUGH_SECONDS = 0.02, TOO_LONG_SECONDS = 1;
static const double LEAST_GROWTH = 2.5; // of time, when the size grows fourfold
enum { SMALLEST_BYTES = 16 << 10, MOST_LINK_CALLS = 4, PINGS = 16, LOADED_PINGS = 64 };
enum { LARGEST_SEGMENT = 16 << 10 };

static bool transfer_output(const struct trial *trial, uint64_t call, int index,
                            struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->root, 0, 1);
    return index == 0 && !is_root(trial);
}

// One way, from the root to its partner.
static const struct collective TRANSFER = {"transfer", .kind = CALL_SEND, .input = root_input,
                                           .output = transfer_output};

static bool ping_output(const struct trial *trial, uint64_t call, int index,
                        struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->peer, 0, 1);
    return index == 0;
}

static int ping_messages(const struct comm *comm, const struct call *call, struct message *messages)
{
    (void)comm;
    messages[0] = message_to(call->peer, call, 0);
    messages[1] = message_from(call->peer, call, 0);
    return 2;
}

// Both ways at once. Neither end can start the next before this one has arrived, so each takes the
// time of one way.
static const struct collective PING = {"ping", .kind = CALL_EXCHANGE, .input = own_input,
                                       .output = ping_output, .compose = ping_messages};

static uint64_t usual_size(const struct session *session)
{
    return (session_is_on_device(session) ? 256 : 16) * MIB;
}

uint64_t pairs_arena_bytes(const struct session *session)
{
    uint64_t one = arena_for(arena_limit_size(session, usual_size(session)), false);
    uint64_t calls = session_is_timed_on_host(session) ? 1 : MOST_LINK_CALLS;
    return greater_of(one, lesser_of(calls * one, session->room / 2));
}

static int group_of(const struct pairs *pairs, int rank)
{
    const struct job *job = pairs->session->job;
    return pairs->scope == SCOPE_INTRA_NODE ? job->node_of[rank] : job->local_rank_of[rank];
}

// NCCL's log tells how many channels it really gave.
static void note_channels(struct session *session, const struct comm *rail)
{
    struct transport *transport = session->backend->transport;
    double negated = -transport->ops->read_log(transport).channels_per_peer;
    if (rail && rail->size == 1)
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

// A communicator for each node or rail, where a pair could not use all of its link in the world's.
static void connect_pairs(struct pairs *pairs)
{
    struct session *session = pairs->session;
    struct job *job = session->job;
    bool is_inside = pairs->scope == SCOPE_INTRA_NODE;
    // One node is the world, and nodes of one rank have no pairs inside.
    if (!session->backend->transport->ops->slows_to_worst_peer || job->node_count == 1 ||
        (is_inside && job->node_count == job->size))
        return;
    if (!session->backend->transport->has_one_address)
        pairs->comm = session_connect(session, group_of(pairs, job->rank),
                                      is_inside ? PURPOSE_NODE : PURPOSE_RAIL, NULL);
    if (!is_inside)
        note_channels(session, pairs->comm);
}

static void aim(struct trial *trial, int partner, int direction)
{
    const struct pairs *pairs = trial->aim_context;
    int rank = pairs->session->job->rank;
    trial->partner = trial->peer = partner;
    trial->comm = partner == NONE ? NULL : pairs->session->world;
    if (!trial->comm)
        return;
    if (pairs->comm && group_of(pairs, partner) == group_of(pairs, rank)) {
        trial->comm = pairs->comm;
        trial->peer = 0;
        for (int other = 0; other < partner; other++)
            trial->peer += group_of(pairs, other) == group_of(pairs, partner);
    }
    trial->root = (rank < partner) == (direction == 0) ? trial->comm->rank : trial->peer;
}

static struct trial trial_of(const struct pairs *pairs, bool is_transfer, struct link_order order,
                             int direction)
{
    struct trial trial = {is_transfer ? &TRANSFER : &PING,
                          .dtype = DTYPE_UINT32,
                          .count = is_transfer ? pairs->bytes / sizeof(uint32_t) : 2,
                          .seed = session_next_seed(pairs->session),
                          .aim = aim,
                          .aim_context = pairs};
    bool is_lower = pairs->session->job->rank < order.partner;
    aim(&trial, order.partner, direction ^ (is_lower != order.sends_first));
    return trial;
}

static uint32_t calls_that_fit(const struct session *session, const struct trial *trial,
                               double wanted)
{
    uint64_t room = session->arena_bytes / slot_bytes(trial, 2);
    return (uint32_t)fmax(fmin(wanted, (double)room), 1);
}

static void take_sample(struct session *session, const struct trial *trial, uint32_t calls,
                        struct outcome *outcome, float *seconds, float *cpu_wait)
{
    outcome->seconds = outcome->cpu_wait = 0;
    measure_batch(session, trial, calls, TIMED_IN_PAIRS, outcome);
    *seconds = (float)outcome->seconds / (float)calls;
    *cpu_wait = (float)outcome->cpu_wait / (float)calls;
}

// Of segments, for the whole host.
struct tcp_counts {
    uint64_t sent, resent;
};

// The columns are those of RFC 1213, and have never moved. The first is always 1, which tells the
// line of figures from its heading.
static bool tcp_read_counts(struct tcp_counts *counts)
{
    enum { OUT_SEGS = 10 };
    char line[512], *at = line;
    if (!sysfile_line("/proc/net/snmp", "Tcp: 1 ", line, sizeof line))
        return false;
    for (int column = 1; column <= OUT_SEGS; column++)
        counts->sent = strtoull(at, &at, 10);
    counts->resent = strtoull(at, &at, 10);
    return true;
}

static void run_transfers(const struct pairs *pairs, struct link_round round,
                          struct link_order order, int direction, struct link_reading *reading)
{
    struct session *session = pairs->session;
    struct trial trial = trial_of(pairs, true, order, direction);
    struct outcome outcome = {.minds_cpu = true};
    bool counts = pairs->scope == SCOPE_INTER_NODE && trial.comm && is_root(&trial);
    if (round.warms_up)
        measure_batch(session, &trial, 1, TIMED_IN_PAIRS, &outcome);
    for (int at = 0; at < round.samples && !session->stop_signal; at++) {
        struct tcp_counts before, after;
        bool has_counts = counts && tcp_read_counts(&before);
        take_sample(session, &trial, pairs->calls, &outcome, &reading->seconds[direction][at],
                    &reading->cpu_wait[direction][at]);
        // With fewer segments than that, the transfer did not go by TCP.
        if (has_counts && tcp_read_counts(&after) &&
            after.sent - before.sent >= pairs->bytes * pairs->calls / LARGEST_SEGMENT) {
            reading->sent[direction][at] = (float)(after.sent - before.sent);
            reading->resent[direction][at] = (float)(after.resent - before.resent);
        }
    }
    retest_if_wrong(session, &trial, &outcome);
}

static void run_pings(const struct pairs *pairs, struct link_round round, struct link_order order,
                      struct link_reading *reading)
{
    struct session *session = pairs->session;
    struct trial ping = trial_of(pairs, false, order, 0);
    struct trial loads[] = {trial_of(pairs, true, order, 0), trial_of(pairs, true, order, 1)};
    struct outcome outcome = {.minds_cpu = true};
    uint32_t pings =
        calls_that_fit(session, &ping, round.traffic == TRAFFIC_PINGS ? PINGS : LOADED_PINGS);
    measure_batch(session, &ping, 1, TIMED_IN_PAIRS, &outcome);
    for (int at = 0; at < round.samples && !session->stop_signal; at++) {
        const struct trial *trial = order.is_load ? &loads[at % 2] : &ping;
        // Here ranks make calls of different sizes. None is new, so none may take its own for new.
        session->pace.bytes = collective_bytes(trial, 2);
        take_sample(session, trial, order.is_load ? pairs->calls : pings, &outcome,
                    &reading->seconds[0][at], &reading->cpu_wait[0][at]);
        reading->seconds[1][at] = reading->seconds[0][at];
        reading->cpu_wait[1][at] = reading->cpu_wait[0][at];
    }
    session->pace.bytes = collective_bytes(&ping, 2);
    retest_if_wrong(session, round.traffic == TRAFFIC_PINGS ? &ping : &loads[0], &outcome);
}

struct link_reading pairs_run_round(const struct pairs *pairs, struct link_round round,
                                    struct link_order order)
{
    struct link_reading reading = {0};
    if (round.traffic == TRAFFIC_TRANSFERS) {
        run_transfers(pairs, round, order, 0, &reading);
        run_transfers(pairs, round, order, 1, &reading);
        return reading;
    }
    // The deadline of a transfer is predicted from the last one, and pings must not change that.
    struct pace pace = pairs->session->pace;
    run_pings(pairs, round, order, &reading);
    pairs->session->pace = pace;
    return reading;
}

// The median over the receivers of each one's best time.
static double typical_seconds(const struct pairs *pairs, struct link_order order)
{
    struct job *job = pairs->session->job;
    struct link_reading reading = pairs_run_round(pairs, (struct link_round){.samples = 2}, order);
    const float *received = reading.seconds[order.sends_first];
    double best = fminf(received[0], received[1]);
    double *all = session_gather(pairs->session, &best, sizeof best);
    int count = 0;
    for (int rank = 0; all && rank < job->size; rank++)
        if (all[rank] > 0)
            all[count++] = all[rank];
    double typical = sort_quantile(all, count, 0.5);
    job_broadcast(job, REPORTER, &typical, sizeof typical);
    return typical;
}

const char *pairs_open(struct pairs *pairs, struct link_order order)
{
    struct session *session = pairs->session;
    connect_pairs(pairs);
    session->pace = (struct pace){0};
    uint64_t cap = arena_limit_size(session, usual_size(session));
    int steps = 0;
    while (cap >> (2 * (steps + 1)) >= SMALLEST_BYTES)
        steps++;
    pairs->calls = 1;
    double previous = INFINITY;
    for (;; steps--) {
        pairs->bytes = greater_of((cap >> (2 * steps)) / sizeof(uint32_t), 1) * sizeof(uint32_t);
        double typical = typical_seconds(pairs, order);
        bool is_last = steps == 0 || session->stop_signal ||
                       (isfinite(previous) && session->pace.call_seconds > TOO_LONG_SECONDS);
        bool has_grown = typical >= LEAST_GROWTH * previous;
        previous = typical;
        if (!is_last && !(typical >= ENOUGH_SECONDS && has_grown))
            continue;
        // On a stream, a short transfer would be timed mostly by which end launched it later.
        struct trial trial = {&TRANSFER, .dtype = DTYPE_UINT8, .count = pairs->bytes};
        if (!session_is_timed_on_host(session))
            pairs->calls =
                calls_that_fit(session, &trial, fmin(ENOUGH_SECONDS / typical, MOST_LINK_CALLS));
        return has_grown || pairs->bytes >= usual_size(session)
                   ? NULL
                   : "the transfers are too small to show a link's speed; raise -e or free memory";
    }
}

void pairs_close(struct pairs *pairs)
{
    if (pairs->comm)
        session_disconnect(pairs->session, pairs->comm);
    pairs->comm = NULL;
}
