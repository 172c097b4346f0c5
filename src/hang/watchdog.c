#include "hang/watchdog.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/lock.h"
#include "hang/survey.h"
#include "job/job.h"
#include "job/signals.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

// All in seconds.
static const double TICK = 0.05, EXCHANGE_TICK = 0.002;
static const double LISTEN_AFTER = 0.3; // of quiet, before it looks for an exchange
static const double ORDERLY_END = 0.5;  // what the main thread gets after an urgent signal
static const double AFTER_WAKING = 1;   // what a rank that was stopped spends looking for messages
static const double OUT_OF_FILES = 1;   // of quiet without a free descriptor, which MPI only logs
// From the start of an exchange. Each in turn reports, unless the one before has ended the job.
static const double REPORTER_TURN = 4, BACKUP_TURN = 7, SURVIVOR_TURN = 10, LAST_TURN = 12.5;
// The same when ranks cannot talk.
static const double LONE_BACKUP_TURN = 3, LONE_SURVIVOR_TURN = 6, LONE_ERROR_TURN = 1;
static const double LONE_STAGGER = 0.5;
enum { LONE_STAGGERED_RANKS = 10 };
// How long the rank that reports may take. Any that left sooner would have the launcher kill it.
static const double LONGEST_REPORT = 120;
// When a job is cancelled its ranks die one after another, so a death is a loss only to a rank that
// outlives it. Open MPI's mpirun leaves little time for that, but signals all before it kills any.
static const double LOSS_MARGIN = 2, MPIRUN_LOSS_MARGIN = 0.1;
static const double NEWS_SECONDS = 0.1; // for a loss to be heard of everywhere

// Until there is a signal or a message, or the time is up. False once the watchdog is told to stop.
static bool await_event(struct watchdog *watchdog, double seconds)
{
    struct pollfd pollfds[2 + MOST_LIFELINES] = {
        {.fd = watchdog->stop_descriptor, .events = POLLIN},
        {.fd = signals_descriptor(), .events = POLLIN}};
    int count = 2 + lifelines_pollfds(&watchdog->progress->lifelines, pollfds + 2);
    if (poll(pollfds, count, (int)(seconds * 1e3)) <= 0)
        return true;
    eventfd_t signals;
    if (pollfds[1].revents)
        (void)eventfd_read(pollfds[1].fd, &signals); // only to clear it
    return !pollfds[0].revents;
}

static bool is_terminating(void)
{
    return signal_is_urgent(signals_received());
}

// Leaving at once would only race with the exit code of the rank that has reported.
static void leave_quietly(struct watchdog *watchdog, enum exit_code exit_code, double seconds)
{
    progress_freeze(watchdog->progress);
    lifelines_say_goodbye(&watchdog->progress->lifelines);
    for (double start = clock_now(); clock_now() - start < seconds;)
        clock_sleep(TICK);
    watchdog->client.give_up(exit_code);
}

static struct rank_state own_state(struct watchdog *watchdog)
{
    struct rank_state own = progress_read(watchdog->progress);
    own.rank = watchdog->channel.rank;
    own.is_writing = watchdog->client.is_writing(watchdog->client.context);
    return own;
}

// `job_state` is NULL after a signal.
static void conclude(struct watchdog *watchdog, struct job_state *job_state, MPI_Comm abort_on)
{
    lifelines_tell_reporting(&watchdog->progress->lifelines, likely_verdict(job_state));
    if (descriptors_are_exhausted())
        descriptors_take_spare(watchdog->stop_descriptor);
    watchdog->client.conclude(watchdog->client.context, job_state, abort_on);
    if (job_state)
        free(job_state->states);
}

static void conclude_alone(struct watchdog *watchdog, const struct rank_state *own,
                           const struct loss *loss)
{
    const struct channel *channel = &watchdog->channel;
    struct job_state job_state = {channel->rank, channel->size, .loss = loss,
                                  .states = NEW_ARRAY(struct rank_state, channel->size)};
    job_state.states[channel->rank] = *own;
    conclude(watchdog, &job_state, loss ? channel->comm : MPI_COMM_NULL);
}

static double lone_turn(const struct channel *channel, bool has_error)
{
    double stagger = LONE_STAGGER * fmin(channel->rank, LONE_STAGGERED_RANKS);
    return channel->rank == REPORTER          ? 0
           : has_error                        ? LONE_ERROR_TURN + stagger
           : channel->rank == channel->backup ? LONE_BACKUP_TURN
                                              : LONE_SURVIVOR_TURN + stagger;
}

// A rank that has crashed leaves the report to a sound one, if it can reach any.
static double loss_turn(const struct watchdog *watchdog, const struct loss *loss)
{
    const struct channel *channel = &watchdog->channel;
    if (loss->rank == channel->rank)
        return atomic_load(&watchdog->progress->lifelines.count) > 0 ? SURVIVOR_TURN : 0;
    return loss->rank == REPORTER && channel->rank == channel->backup ? 0
                                                                      : lone_turn(channel, false);
}

// While another rank reports, and for a moment after it has left, in case the launcher does not end
// the rest. Returns only if the run ends by itself.
static void stand_by(struct watchdog *watchdog, const struct news *news)
{
    struct lifelines *lifelines = &watchdog->progress->lifelines;
    progress_freeze(watchdog->progress);
    lifelines_say_goodbye(lifelines);
    double leave_at = clock_now() + LONGEST_REPORT;
    while (clock_now() < leave_at) {
        if (!await_event(watchdog, TICK))
            return;
        if (lifelines_hear(lifelines)->reporter->is_closed)
            leave_at = fmin(leave_at, clock_now() + LONE_BACKUP_TURN);
    }
    watchdog->client.give_up(news->exit_code);
}

// Acts on a lost rank, or on another's report. True if the run has meanwhile ended by itself.
static bool check_lifelines(struct watchdog *watchdog)
{
    struct lifelines *lifelines = &watchdog->progress->lifelines;
    double margin = watchdog->is_under_mpirun ? MPIRUN_LOSS_MARGIN : LOSS_MARGIN;
    do {
        const struct news *news = lifelines_hear(lifelines);
        if (news->reporter) {
            stand_by(watchdog, news);
            return true;
        }
        if (is_terminating())
            lifelines_say_goodbye(lifelines);
        // srun --kill-on-bad-exit answers a death with SIGTERM, so only mpirun's rules a loss out.
        if (news->lost_at == 0 || (is_terminating() && watchdog->is_under_mpirun))
            return false;
        progress_freeze(watchdog->progress);
        if (clock_now() - news->lost_at > margin + loss_turn(watchdog, &news->loss)) {
            struct rank_state own = own_state(watchdog);
            conclude_alone(watchdog, &own, &news->loss);
            return true;
        }
    } while (await_event(watchdog, EXCHANGE_TICK));
    return true;
}

static void await_lone_turn(struct watchdog *watchdog, const struct rank_state *own)
{
    // An error may be the echo of a loss, whose news is still on its way.
    double turn = fmax(lone_turn(&watchdog->channel, own->error.origin != ERROR_NONE),
                       has_error(own) ? NEWS_SECONDS : 0);
    for (double start = clock_now(); clock_now() - start < turn; clock_sleep(TICK)) {
        if (check_lifelines(watchdog))
            return;
        // The launcher's SIGTERM means that another rank has reported.
        if (is_terminating() && watchdog->channel.rank != REPORTER)
            leave_quietly(watchdog, likely_exit_code(own), LONE_BACKUP_TURN);
    }
    if (!check_lifelines(watchdog))
        conclude_alone(watchdog, own, NULL);
}

// A library that has failed may have closed its files again, but then says why it failed.
static void note_lack_of_files(struct error *error)
{
    if (!descriptors_are_exhausted() && !strstr(error->message, strerror(EMFILE)))
        return;
    error->origin = ERROR_FILES;
    PUT(error->message, "ulimit -n is %" PRId64, descriptors_limit());
}

static void send_state_when_ready(struct watchdog *watchdog, struct exchange *exchange,
                                  struct survey *survey, double elapsed)
{
    bool is_ready = survey_step(survey, exchange, elapsed);
    bool all_answered = exchange_all_answered(exchange);
    is_ready &= all_answered && device_check_is_done(&watchdog->device);
    if (exchange->has_sent_state || (elapsed < PROBE_SECONDS && !is_ready))
        return;
    survey_finish(survey, exchange);
    device_check_finish(&watchdog->device, &exchange->own);
    // Its pings may then never have left.
    if (!all_answered)
        note_lack_of_files(&exchange->own.error);
    exchange_send_state(exchange);
    lifelines_say_goodbye(&watchdog->progress->lifelines);
}

static bool is_my_turn(const struct exchange *exchange, double elapsed)
{
    const struct channel *channel = &exchange->channel;
    if (!exchange->has_sent_state)
        return false;
    if (channel->rank == REPORTER)
        return exchange->state_count == channel->size || elapsed >= REPORTER_TURN;
    if (channel->rank == channel->backup)
        return elapsed >= BACKUP_TURN;
    return elapsed >= SURVIVOR_TURN && !exchange_has_predecessor(exchange);
}

static void exchange_with_peers(struct watchdog *watchdog, const struct rank_state *own)
{
    const struct channel *channel = &watchdog->channel;
    struct exchange *exchange = exchange_open(channel, own);
    struct survey survey = {watchdog->progress, watchdog->has_relay};
    device_check_start(&watchdog->device, own);
    for (double elapsed; (elapsed = clock_now() - exchange->opened_at) <
                         (is_terminating() ? LAST_TURN : LONGEST_REPORT);) {
        if (check_lifelines(watchdog))
            return;
        exchange_listen(exchange);
        send_state_when_ready(watchdog, exchange, &survey, elapsed);
        if ((channel->rank == REPORTER || !is_terminating()) && is_my_turn(exchange, elapsed))
            conclude(watchdog,
                     &(struct job_state){channel->rank, channel->size, .could_talk = true,
                                         .states = survey_states(&survey, exchange)},
                     channel->comm);
        clock_sleep(EXCHANGE_TICK);
    }
    watchdog->client.give_up(likely_exit_code(own));
}

static void investigate(struct watchdog *watchdog, double quiet)
{
    progress_freeze(watchdog->progress);
    struct rank_state own = own_state(watchdog);
    own.quiet_s = quiet;
    note_lack_of_files(&own.error);
    // Without descriptors MPI can reach nobody new, and may have crashed.
    if (watchdog->channel.comm == MPI_COMM_NULL || own.error.origin == ERROR_FILES)
        await_lone_turn(watchdog, &own);
    else
        exchange_with_peers(watchdog, &own);
}

struct watch {
    uint64_t progress;
    double last_tick;
    double quiet;          // without progress, leaving out time for which the process was stopped
    double woke_at;        // from such a stop
    double interrupted_at; // 0 before
};

static void tick(struct watchdog *watchdog, struct watch *watch, double now)
{
    double gap = now - watch->last_tick;
    watch->last_tick = now;
    // A job that was suspended as a whole has not hung.
    if (gap > PROBE_SECONDS)
        watch->woke_at = now;
    else
        watch->quiet += gap;
    uint64_t progress = progress_count(watchdog->progress);
    if (progress != watch->progress)
        watch->quiet = 0;
    watch->progress = progress;
}

static void check_signal(struct watchdog *watchdog, struct watch *watch, double now)
{
    const struct watchdog_client *client = &watchdog->client;
    if (!is_terminating())
        return;
    if (watch->interrupted_at == 0) {
        watch->interrupted_at = now;
        if (watchdog->channel.rank == REPORTER)
            client->interrupted(client->context, signals_received(), watchdog->channel.comm);
    }
    if (watchdog->channel.rank == REPORTER && now - watch->interrupted_at > ORDERLY_END)
        conclude(watchdog, NULL, watchdog->channel.comm);
}

static void check_progress(struct watchdog *watchdog, struct watch *watch, double now)
{
    bool has_just_woken = now - watch->woke_at < AFTER_WAKING;
    bool is_quiet = watch->quiet >= LISTEN_AFTER;
    bool lacks_files = is_quiet && descriptors_are_exhausted();
    bool is_called = (is_quiet || has_just_woken) && !lacks_files &&
                     watchdog->channel.comm != MPI_COMM_NULL &&
                     exchange_has_begun(&watchdog->channel);
    // The launcher wakes a stopped rank before it kills it. The others have already named it, and
    // what it could say now would only contradict them.
    if (is_called && has_just_woken)
        leave_quietly(watchdog, EXIT_HANG, LAST_TURN);
    bool is_overdue =
        watch->quiet > TICK && watch->quiet > progress_read(watchdog->progress).allowance_s;
    is_overdue |= lacks_files && !watchdog->client.is_guest && watch->quiet > OUT_OF_FILES;
    if (is_called || is_overdue || atomic_load(&watchdog->progress->has_failed))
        investigate(watchdog, watch->quiet);
    if (!has_just_woken)
        check_signal(watchdog, watch, now);
}

static void *run_watchdog(void *argument)
{
    struct watchdog *watchdog = argument;
    struct watch watch = {.last_tick = clock_now(), .woke_at = -INFINITY};
    while (await_event(watchdog, TICK)) {
        double now = clock_now();
        tick(watchdog, &watch, now);
        lock(&watchdog->lock);
        if (!check_lifelines(watchdog))
            check_progress(watchdog, &watch, now);
        unlock(&watchdog->lock);
    }
    return NULL;
}

bool watchdog_start(struct watchdog *watchdog, struct progress *progress, struct launch launch,
                    const struct watchdog_client *client)
{
    *watchdog = (struct watchdog){
        .progress = progress,
        .client = *client,
        .stop_descriptor = eventfd(0, EFD_CLOEXEC),
        .is_under_mpirun = launch.launcher == LAUNCHER_OPEN_MPI,
        .has_relay = launch.launcher == LAUNCHER_OPEN_MPI && launch_spans_nodes(launch),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .channel = {MPI_COMM_NULL, launch.rank, launch.size, launch.size - 1},
        .device = {progress},
    };
    progress->lifelines.own.rank = launch.rank;
    if (watchdog->stop_descriptor < 0)
        return false;
    if (pthread_create(&watchdog->thread, NULL, run_watchdog, watchdog) == 0)
        return true;
    (void)close(watchdog->stop_descriptor);
    return false;
}

void watchdog_stop(struct watchdog *watchdog)
{
    if (eventfd_write(watchdog->stop_descriptor, 1) != 0 ||
        pthread_join(watchdog->thread, NULL) != 0 || close(watchdog->stop_descriptor) != 0)
        abort(); // the thread would outlive what it watches
    lifelines_close(&watchdog->progress->lifelines);
    free(watchdog->progress->contacts);
}

void watchdog_set_channel(struct watchdog *watchdog, MPI_Comm comm, int rank, int size, int backup)
{
    lock(&watchdog->lock);
    watchdog->channel = (struct channel){comm, rank, size, backup};
    unlock(&watchdog->lock);
}

void watchdog_set_device(struct watchdog *watchdog, bool (*answers)(void *), void *device)
{
    lock(&watchdog->lock);
    watchdog->device.answers = answers;
    watchdog->device.device = device;
    unlock(&watchdog->lock);
}
