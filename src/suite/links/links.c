// Times disjoint pairs, one direction at a time, in whatever rounds the study asks for. The
// recorders hold the study; other ranks learn only their own partner.
#include "base/alloc.h"
#include "base/sort.h"
#include "measure/pairs.h"
#include "measure/sizes.h"
#include "measure/slot.h"
#include "measure/trace.h"
#include "record/curves.h"
#include "suite/links/judge/study.h"
#include "suite/tests.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

// The size grows until a typical transfer is long enough to time well, or the slowest too long.
static const double ENOUGH_SECONDS = 0.02, TOO_LONG_SECONDS = 1;
static const double LEAST_GROWTH = 2.5; // of time, when the size grows fourfold
enum { SMALLEST_BYTES = 16 << 10 };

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

static struct order next_order(struct session *session, struct link_study *study)
{
    struct job *job = session->job;
    struct order *orders = NULL, mine;
    if (job_keeps_record(job)) {
        int *partner_of = NEW_ARRAY(int, job->size);
        struct link_round round = {0};
        bool is_over = !study_next_round(study, &round, partner_of);
        orders = NEW_ARRAY(struct order, job->size);
        for (int rank = 0; rank < job->size; rank++)
            orders[rank] = (struct order){is_over, round, partner_of[rank]};
        free(partner_of);
    }
    job_scatter(job, orders, &mine, sizeof mine);
    free(orders);
    return mine;
}

// Every rank's reading on the recorders, who free it; NULL elsewhere.
static struct link_reading *run_round(struct session *session, const struct order *order,
                                      struct load load)
{
    struct link_reading reading = {0};
    for (int direction = 0; direction < 2; direction++) {
        struct trial trial = {.dtype = DTYPE_UINT32,
                              .count = load.bytes / sizeof(uint32_t),
                              .seed = session_next_seed(session)};
        pairs_aim(session, &trial, order->partner, direction);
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
        trace_if_wrong(session, &trial, &outcome);
    }
    return job_gather(session->job, &reading, sizeof reading);
}

// The median over the receivers of each one's best time.
static double typical_seconds(struct session *session, const struct order *first, uint64_t bytes)
{
    struct job *job = session->job;
    struct order order = {.round = {.samples = 2}, .partner = first->partner};
    struct link_reading *readings = run_round(session, &order, (struct load){bytes, 1});
    bool receives_first = first->partner < job->rank;
    bool *directions = job_gather(job, &receives_first, sizeof receives_first);
    double typical = 0;
    if (readings) {
        double *times = NEW_ARRAY(double, job->size);
        int count = 0;
        for (int rank = 0; rank < job->size; rank++) {
            const float *seconds = readings[rank].seconds[!directions[rank]];
            if (seconds[0] > 0)
                times[count++] = fminf(seconds[0], seconds[1]);
        }
        typical = sort_quantile(times, count, 0.5);
        free(times);
    }
    free(readings);
    free(directions);
    job_broadcast(job, REPORTER, &typical, sizeof typical);
    return typical;
}

// On a stream, a short transfer would be timed mostly by which end launched it later.
static struct load load_of(const struct session *session, uint64_t bytes, double seconds)
{
    struct trial trial = {&transfer_collective, .dtype = DTYPE_UINT8, .count = bytes};
    uint64_t room = session->arena_bytes / slot_bytes(&trial, 2);
    double calls = fmin(fmin(ENOUGH_SECONDS / seconds, MOST_LINK_CALLS), (double)room);
    return (struct load){bytes, session_is_timed_on_host(session) ? 1 : (uint32_t)fmax(calls, 1)};
}

static struct load choose_load(struct session *session, const struct order *first,
                               const char **not_judged)
{
    uint64_t cap = sizes_for_links(session) / sizeof(uint32_t) * sizeof(uint32_t);
    int steps = 0;
    while (cap >> (2 * (steps + 1)) >= SMALLEST_BYTES)
        steps++;
    double previous = INFINITY;
    for (;; steps--) {
        uint64_t bytes = (cap >> (2 * steps)) / sizeof(uint32_t) * sizeof(uint32_t);
        bytes = bytes > 0 ? bytes : sizeof(uint32_t);
        double typical = typical_seconds(session, first, bytes);
        bool is_last = steps == 0 || session->stop_signal ||
                       (isfinite(previous) && session->pace.call_seconds > TOO_LONG_SECONDS);
        bool has_grown = typical >= LEAST_GROWTH * previous;
        if (typical >= ENOUGH_SECONDS && has_grown)
            return load_of(session, bytes, typical);
        if (is_last && !has_grown && bytes < sizes_usual_for_links(session))
            *not_judged = "at the size that -e or the memory allows, time does not grow with size";
        if (is_last)
            return load_of(session, bytes, typical);
        previous = typical;
    }
}

static void run_study(struct session *session, struct link_study *study)
{
    struct load load = {0};
    session->pace = (struct pace){0};
    while (!session->stop_signal) {
        struct order order = next_order(session, study);
        if (order.is_over)
            return;
        if (load.bytes == 0) {
            load = choose_load(session, &order, &study->not_judged);
            study->bytes = (int64_t)load.bytes;
            if (session->device_sharers > 1)
                study->not_judged = "ranks share devices";
        }
        struct link_reading *readings = run_round(session, &order, load);
        struct record *record = session->stop_signal ? NULL : session_edit(session);
        if (record) {
            study_take(study, readings, record);
            session_commit(session, false);
        }
        free(readings);
    }
}

void test_links(struct session *session)
{
    const struct options *options = session->options;
    struct cluster cluster = {0};
    struct link_study studies[SCOPE_COUNT] = {0};
    // The ranks' places never change, so the studies may read them without the lock.
    if (job_keeps_record(session->job))
        cluster_init(&cluster, &session->shared->record);
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        double margin = options->tolerance_percent / 100;
        if (scope == SCOPE_INTRA_NODE && session_is_timed_on_host(session))
            margin = fmax(margin, SHARED_MEMORY_MARGIN);
        if (job_keeps_record(session->job))
            study_init(&studies[scope], &cluster, (enum link_scope)scope,
                       options->partners == ALL ? INT_MAX : (int)options->partners, margin);
        if (!session->stop_signal)
            pairs_connect(session, (enum link_scope)scope);
        run_study(session, &studies[scope]);
        pairs_disconnect(session);
    }
    struct record *record = session->stop_signal ? NULL : session_edit(session);
    if (record) {
        studies_judge(studies, record);
        session_commit(session, false);
    }
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        study_free(&studies[scope]);
    cluster_free(&cluster);
}
