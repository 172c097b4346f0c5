#include "hang/watchdog.h"

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/lock.h"
#include "job/job.h"
#include "job/signals.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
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

// False once the watchdog is told to stop.
static bool rest(struct watchdog *watchdog, double seconds)
{
    struct pollfd wakers[] = {{.fd = watchdog->stop_descriptor, .events = POLLIN},
                              {.fd = signals_descriptor(), .events = POLLIN}};
    if (poll(wakers, COUNT_OF(wakers), (int)(seconds * 1e3)) <= 0)
        return true;
    eventfd_t count;
    if (wakers[1].revents)
        (void)eventfd_read(wakers[1].fd, &count); // only to clear it
    return !wakers[0].revents;
}

// The launcher's SIGTERM means that another rank has reported. Leaving at once would only race
// with that rank's exit code.
static void leave_quietly(struct watchdog *watchdog, enum exit_code exit_code, double seconds)
{
    progress_freeze(watchdog->progress);
    for (double start = clock_now(); clock_now() - start < seconds;)
        clock_sleep(TICK);
    watchdog->client.give_up(watchdog->client.context, exit_code);
}

// Frees the states. `abort_on` is MPI_COMM_NULL if the ranks could not talk.
static void conclude(struct watchdog *watchdog, struct rank_state *states, MPI_Comm abort_on)
{
    struct job_state job_state = {watchdog->channel.rank, watchdog->channel.size,
                                  .could_talk = abort_on != MPI_COMM_NULL, .states = states};
    if (descriptors_are_exhausted())
        descriptors_take_spare(watchdog->stop_descriptor);
    watchdog->client.conclude(watchdog->client.context, &job_state, abort_on);
    free(states);
}

static void conclude_alone(struct watchdog *watchdog, const struct rank_state *own)
{
    const struct channel *channel = &watchdog->channel;
    double stagger = LONE_STAGGER * fmin(channel->rank, LONE_STAGGERED_RANKS);
    double turn = channel->rank == REPORTER          ? 0
                  : own->error.origin != ERROR_NONE  ? LONE_ERROR_TURN + stagger
                  : channel->rank == channel->backup ? LONE_BACKUP_TURN
                                                     : LONE_SURVIVOR_TURN + stagger;
    for (double start = clock_now(); clock_now() - start < turn; clock_sleep(TICK))
        if (signal_is_urgent(signals_received()))
            leave_quietly(watchdog, likely_exit_code(own), LONE_BACKUP_TURN);

    struct rank_state *states = NEW_ARRAY(struct rank_state, channel->size);
    states[channel->rank] = *own;
    conclude(watchdog, states, MPI_COMM_NULL);
}

static void *ask_device(void *argument)
{
    struct watchdog *watchdog = argument;
    atomic_store(&watchdog->device_has_answered, watchdog->device_answers(watchdog->device));
    return NULL;
}

// On a thread of its own, since a dead device can block the call. If there is no device, or no
// way to ask it, it is not blamed. A rank with an error does not wait for it: Synapse kills the
// process 5 s after one.
static void start_asking_device(struct watchdog *watchdog, const struct rank_state *own)
{
    pthread_t thread;
    if (!watchdog->device_answers || has_error(own) ||
        pthread_create(&thread, NULL, ask_device, watchdog) != 0)
        atomic_store(&watchdog->device_has_answered, true);
}

// A library that has failed may have closed its files again, but then says why it failed.
static void note_lack_of_files(struct error *error)
{
    if (!descriptors_are_exhausted() && !strstr(error->message, strerror(EMFILE)))
        return;
    error->origin = ERROR_FILES;
    PUT(error->message, "ulimit -n is %s", label_count(descriptors_limit()).chars);
}

static bool is_unanswered(int descriptor)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &length) != 0)
        return false;
    // A full receive window also repeats segments, but each of those is acknowledged.
    enum { SILENT_MILLISECONDS = 2000 };
    return info.tcpi_retransmits > 0 &&
           (info.tcpi_state == TCP_SYN_SENT || info.tcpi_last_ack_recv > SILENT_MILLISECONDS) &&
           (info.tcpi_state == TCP_SYN_SENT || info.tcpi_unacked > 0);
}

// Whether one of this process's own TCP sockets is retransmitting in vain. The kernel of a stopped
// peer still acknowledges, so this tells a cut link from a stopped rank.
static bool tcp_is_unanswered(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = entry->d_name[0] != '.' && is_unanswered((int)strtol(entry->d_name, NULL, 10));
    (void)closedir(folder);
    return found;
}

static void send_state_when_ready(struct watchdog *watchdog, struct exchange *exchange,
                                  double elapsed)
{
    bool device_has_answered = atomic_load(&watchdog->device_has_answered);
    bool all_answered = exchange_all_answered(exchange);
    if (exchange->has_sent_state ||
        (elapsed < PROBE_SECONDS && !(all_answered && device_has_answered)))
        return;
    exchange->own.device_is_silent = !device_has_answered;
    exchange->own.network_is_silent = !all_answered && tcp_is_unanswered();
    // Its pings may then never have left.
    if (!all_answered)
        note_lack_of_files(&exchange->own.error);
    exchange_send_state(exchange);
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
    start_asking_device(watchdog, own);
    for (double elapsed; (elapsed = clock_now() - exchange->opened_at) < LAST_TURN;) {
        exchange_listen(exchange);
        send_state_when_ready(watchdog, exchange, elapsed);
        bool is_dismissed = channel->rank != REPORTER && signal_is_urgent(signals_received());
        if (!is_dismissed && is_my_turn(exchange, elapsed))
            conclude(watchdog, exchange_states(exchange), channel->comm);
        clock_sleep(EXCHANGE_TICK);
    }
    watchdog->client.give_up(watchdog->client.context, likely_exit_code(own));
}

static void investigate(struct watchdog *watchdog, double quiet)
{
    progress_freeze(watchdog->progress);
    struct rank_state own = progress_read(watchdog->progress);
    own.rank = watchdog->channel.rank;
    own.quiet_s = quiet;
    note_lack_of_files(&own.error);
    // Without descriptors MPI can reach nobody new, and may have crashed.
    if (watchdog->channel.comm == MPI_COMM_NULL || own.error.origin == ERROR_FILES)
        conclude_alone(watchdog, &own);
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

static void heed_signal(struct watchdog *watchdog, struct watch *watch, double now)
{
    const struct watchdog_client *client = &watchdog->client;
    if (!signal_is_urgent(signals_received()))
        return;
    if (watch->interrupted_at == 0) {
        watch->interrupted_at = now;
        if (watchdog->channel.rank == REPORTER)
            client->interrupted(client->context, signals_received());
    }
    if (watchdog->channel.rank == REPORTER && now - watch->interrupted_at > ORDERLY_END)
        client->conclude(client->context, NULL, watchdog->channel.comm);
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
        heed_signal(watchdog, watch, now);
}

static void *run_watchdog(void *argument)
{
    struct watchdog *watchdog = argument;
    struct watch watch = {.last_tick = clock_now(), .woke_at = -INFINITY};
    while (rest(watchdog, TICK)) {
        double now = clock_now();
        tick(watchdog, &watch, now);
        lock(&watchdog->lock);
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
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .channel = {MPI_COMM_NULL, launch.rank, launch.size, launch.size - 1},
    };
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
    watchdog->device_answers = answers;
    watchdog->device = device;
    unlock(&watchdog->lock);
}
