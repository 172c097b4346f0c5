// Times disjoint pairs, one direction at a time, in whatever rounds the scan asks for. The
// recorders hold the scan; other ranks learn only their own partner.
#include "base/sort.h"
#include "limits/baseline.h"
#include "record/curves.h"
#include "suite/links/judge/scan.h"
#include "suite/test.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

// The size grows until a typical transfer is long enough to time well, or the slowest too long.
static const double ENOUGH_SECONDS = 0.02, TOO_LONG_SECONDS = 1;
static const double LEAST_GROWTH = 2.5; // of time, when the size grows fourfold
enum { SMALLEST_BYTES = 16 << 10, MOST_LINK_CALLS = 4 };

struct links {
    struct session *session;
    struct cluster cluster;
    struct link_scan scans[SCOPE_COUNT];
    enum link_scope scope;
    struct comm *comm; // of the node or the rail, where the library needs one; else NULL
};

static bool output(const struct trial *trial, uint64_t call, int index, struct stretch *stretch)
{
    *stretch = moved_data(trial, call, trial->root, 0, 1);
    return index == 0 && !is_root(trial);
}

// One way, from the root to its partner.
static const struct collective TRANSFER = {"transfer", .kind = CALL_SEND, .input = root_input,
                                           .output = output};

static uint64_t usual_size(const struct session *session)
{
    return (session_is_on_device(session) ? 256 : 16) * MIB;
}

static uint64_t arena_bytes(const struct session *session)
{
    uint64_t one = arena_for(arena_limit_size(session, usual_size(session)), false);
    uint64_t calls = session_is_timed_on_host(session) ? 1 : MOST_LINK_CALLS;
    return greater_of(one, lesser_of(calls * one, session->room / 2));
}

// Not if sends and receives are swept, which would then no longer run as they do in training.
static bool widens_pairs(const struct session *session)
{
    const struct options *options = session->options;
    for (int i = 0; i < collective_count && is_chosen(options->tests, TEST_BANDWIDTH); i++)
        if (is_chosen(options->collectives, i) && collectives[i]->compose)
            return false;
    return session->job->node_count > 1;
}

static int group_of(const struct links *links, int rank)
{
    const struct job *job = links->session->job;
    return links->scope == SCOPE_INTRA_NODE ? job->node_of[rank] : job->local_rank_of[rank];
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
static void connect_pairs(struct links *links)
{
    struct session *session = links->session;
    struct job *job = session->job;
    bool is_inside = links->scope == SCOPE_INTRA_NODE;
    // One node is the world, and nodes of one rank have no pairs inside.
    if (!session->backend->transport->ops->slows_to_worst_peer || job->node_count == 1 ||
        (is_inside && job->node_count == job->size))
        return;
    if (!session->backend->transport->has_one_address)
        links->comm = session_connect(session, group_of(links, job->rank),
                                      is_inside ? PURPOSE_NODE : PURPOSE_RAIL, NULL);
    if (!is_inside)
        note_channels(session, links->comm);
}

static void aim(struct trial *trial, int partner, int direction)
{
    const struct links *links = trial->aim_context;
    int rank = links->session->job->rank;
    trial->partner = trial->peer = partner;
    trial->comm = partner == NONE ? NULL : links->session->world;
    if (!trial->comm)
        return;
    if (links->comm && group_of(links, partner) == group_of(links, rank)) {
        trial->comm = links->comm;
        trial->peer = 0;
        for (int other = 0; other < partner; other++)
            trial->peer += group_of(links, other) == group_of(links, partner);
    }
    trial->root = (rank < partner) == (direction == 0) ? trial->comm->rank : trial->peer;
}

// One sample: so many transfers of this size, back to back.
struct load {
    uint64_t bytes;
    uint32_t calls;
};

struct order {
    bool is_over;
    struct link_round round;
    int partner;
};

static struct order next_order(struct session *session, struct link_scan *scan)
{
    struct job *job = session->job;
    struct order *orders = NULL, mine;
    if (job_keeps_record(job)) {
        int *partner_of = NEW_ARRAY(int, job->size);
        struct link_round round = {0};
        bool is_over = !scan_next_round(scan, &round, partner_of);
        orders = session_hold(session, NEW_ARRAY(struct order, job->size), free);
        for (int rank = 0; rank < job->size; rank++)
            orders[rank] = (struct order){is_over, round, partner_of[rank]};
        free(partner_of);
    }
    job_scatter(job, orders, &mine, sizeof mine);
    session_release(session, orders);
    return mine;
}

static struct link_reading run_round(const struct links *links, const struct order *order,
                                     struct load load)
{
    struct session *session = links->session;
    struct link_reading reading = {0};
    for (int direction = 0; direction < 2; direction++) {
        struct trial trial = {&TRANSFER,
                              .dtype = DTYPE_UINT32,
                              .count = load.bytes / sizeof(uint32_t),
                              .seed = session_next_seed(session),
                              .aim = aim,
                              .aim_context = links};
        aim(&trial, order->partner, direction);
        struct outcome outcome = {.minds_cpu = true};
        for (int sample = -order->round.warms_up;
             sample < order->round.samples && !session->stop_signal; sample++) {
            outcome.seconds = outcome.cpu_wait = 0;
            measure_batch(session, &trial, sample < 0 ? 1 : load.calls, TIMED_IN_PAIRS, &outcome);
            if (sample < 0)
                continue;
            reading.seconds[direction][sample] = (float)outcome.seconds / (float)load.calls;
            reading.cpu_wait[direction][sample] = (float)outcome.cpu_wait;
        }
        retest_if_wrong(session, &trial, &outcome);
    }
    return reading;
}

// The median over the receivers of each one's best time.
static double typical_seconds(const struct links *links, int partner, uint64_t bytes)
{
    struct job *job = links->session->job;
    struct order order = {.round = {.samples = 2}, .partner = partner};
    struct link_reading reading = run_round(links, &order, (struct load){bytes, 1});
    const float *received = reading.seconds[partner > job->rank];
    double best = fminf(received[0], received[1]);
    double *all = session_gather(links->session, &best, sizeof best);
    int count = 0;
    for (int rank = 0; all && rank < job->size; rank++)
        if (all[rank] > 0)
            all[count++] = all[rank];
    double typical = sort_quantile(all, count, 0.5);
    job_broadcast(job, REPORTER, &typical, sizeof typical);
    return typical;
}

// On a stream, a short transfer would be timed mostly by which end launched it later.
static struct load load_of(const struct session *session, uint64_t bytes, double seconds)
{
    struct trial trial = {&TRANSFER, .dtype = DTYPE_UINT8, .count = bytes};
    uint64_t room = session->arena_bytes / slot_bytes(&trial, 2);
    double calls = fmin(fmin(ENOUGH_SECONDS / seconds, MOST_LINK_CALLS), (double)room);
    return (struct load){bytes, session_is_timed_on_host(session) ? 1 : (uint32_t)fmax(calls, 1)};
}

static struct load choose_load(const struct links *links, int partner, const char **not_judged)
{
    const struct session *session = links->session;
    uint64_t cap =
        arena_limit_size(session, usual_size(session)) / sizeof(uint32_t) * sizeof(uint32_t);
    int steps = 0;
    while (cap >> (2 * (steps + 1)) >= SMALLEST_BYTES)
        steps++;
    double previous = INFINITY;
    for (;; steps--) {
        uint64_t bytes = (cap >> (2 * steps)) / sizeof(uint32_t) * sizeof(uint32_t);
        bytes = bytes > 0 ? bytes : sizeof(uint32_t);
        double typical = typical_seconds(links, partner, bytes);
        bool is_last = steps == 0 || session->stop_signal ||
                       (isfinite(previous) && session->pace.call_seconds > TOO_LONG_SECONDS);
        bool has_grown = typical >= LEAST_GROWTH * previous;
        if (is_last && !has_grown && bytes < usual_size(session))
            *not_judged =
                "the transfers are too small to show a link's speed; raise -e or free memory";
        if (is_last || (typical >= ENOUGH_SECONDS && has_grown))
            return load_of(session, bytes, typical);
        previous = typical;
    }
}

static void run_scan(struct links *links, struct link_scan *scan)
{
    struct session *session = links->session;
    struct load load = {0};
    session->pace = (struct pace){0};
    while (!session->stop_signal) {
        struct order order = next_order(session, scan);
        if (order.is_over)
            return;
        if (load.bytes == 0) {
            load = choose_load(links, order.partner, &scan->not_judged);
            scan->bytes = (int64_t)load.bytes;
            if (session->device_sharers > 1)
                scan->not_judged = "ranks share devices";
        }
        struct link_reading mine = run_round(links, &order, load);
        const struct link_reading *readings = session_gather(session, &mine, sizeof mine);
        struct record *record = session->stop_signal ? NULL : session_edit(session);
        if (record) {
            scan_take(scan, readings, record);
            session_commit(session, false);
        }
    }
}

static void free_links(void *thing)
{
    struct links *links = thing;
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        scan_free(&links->scans[scope]);
    cluster_free(&links->cluster);
}

static void run(struct session *session)
{
    const struct options *options = session->options;
    struct links links = {session};
    session_hold(session, &links, free_links);
    // The ranks' places never change, so the scans may read them without the lock.
    if (job_keeps_record(session->job))
        cluster_init(&links.cluster, &session->shared->record);
    for (; links.scope < SCOPE_COUNT && !session->stop_signal; links.scope++) {
        double margin = options->tolerance_percent / 100;
        if (links.scope == SCOPE_INTRA_NODE && session_is_timed_on_host(session))
            margin = fmax(margin, SHARED_MEMORY_MARGIN);
        if (job_keeps_record(session->job))
            scan_init(&links.scans[links.scope], &links.cluster, links.scope,
                      options->partners == ALL ? INT_MAX : (int)options->partners, margin);
        connect_pairs(&links);
        run_scan(&links, &links.scans[links.scope]);
        if (links.comm)
            session_disconnect(session, links.comm);
        links.comm = NULL;
    }
    struct record *record = session->stop_signal ? NULL : session_edit(session);
    if (record) {
        scans_judge(links.scans, record);
        session_commit(session, false);
    }
    session_release(session, &links);
}

const struct test links_test = {
    .widens_pairs = widens_pairs, .arena_bytes = arena_bytes, .run = run};
