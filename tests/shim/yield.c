// Preloaded into ranks that share cores. MPI spins while it waits, which takes the CPU from the
// ranks that it waits for and from other tests. Here a long wait sleeps instead.
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

// The function that the calling one stands in for, looked up once.
#define FIND_REAL(real)         \
    static void *_Atomic found; \
    *(void **)&(real) = find_next(&found, __func__)

enum {
    POLLS_BEFORE_NAP = 64,
    NAP_STEP_NS = 20000,
    LONGEST_NAP_NS = 1000000,
    LONGEST_GAP_NS = 20000, // a caller that stays away for longer is not spinning
    OPEN_MPI_STEP_US = 100,
    LONGER_STEP_US = 3000,
};

static _Thread_local struct {
    bool has_yielded;
    int64_t idle_polls, last_poll_ns;
} waiter;

static void *find_next(void *_Atomic *found, const char *name)
{
    void *function = atomic_load(found);
    if (!function) {
        function = dlsym(RTLD_NEXT, name);
        if (!function)
            abort();
        atomic_store(found, function);
    }
    return function;
}

// It is first in LD_PRELOAD, and no part of the set-up that a test gives the product to judge.
__attribute__((constructor)) static void leave_the_environment(void)
{
    const char *list = getenv("LD_PRELOAD");
    if (list && dlsym(RTLD_NEXT, "PMPI_Init") &&
        setenv("LD_PRELOAD", list + strcspn(list, " "), 1) != 0)
        abort();
}

static int64_t now_ns(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); // Linux always has this clock
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void begin_poll(void)
{
    if (now_ns() - waiter.last_poll_ns > LONGEST_GAP_NS)
        waiter.idle_polls = 0;
}

static void end_poll(bool was_idle)
{
    waiter.idle_polls = was_idle ? waiter.idle_polls + 1 : 0;
    int64_t nap_ns = (waiter.idle_polls - POLLS_BEFORE_NAP) * NAP_STEP_NS;
    if (nap_ns > 0) {
        struct timespec nap = {.tv_nsec = nap_ns < LONGEST_NAP_NS ? nap_ns : LONGEST_NAP_NS};
        (void)nanosleep(&nap, NULL); // a signal may cut it short
    }
    waiter.last_poll_ns = now_ns();
}

// MPICH's poll.
EXPORTED unsigned ucp_worker_progress(void *worker)
{
    unsigned (*real)(void *);
    FIND_REAL(real);
    begin_poll();
    unsigned events = real(worker);
    if (events == 0)
        (void)sched_yield();
    end_poll(events == 0);
    return events;
}

// Over TCP, MPICH 4.0's MPI_Finalize can wait here for ever, in any program: it wants an answer
// from a rank that has closed its own connections and no longer polls. They are closed at exit
// instead.
EXPORTED void *ucp_disconnect_nb(void *endpoint)
{
    (void)endpoint;
    return NULL; // done
}

// Open MPI's poll. Version 4 returns nothing, but with mpi_yield_when_idle an idle poll yields.
EXPORTED int opal_progress(void)
{
    int (*real)(void);
    FIND_REAL(real);
    begin_poll();
    waiter.has_yielded = false;
    int events = real();
    end_poll(waiter.has_yielded);
    return events;
}

EXPORTED int sched_yield(void)
{
    waiter.has_yielded = true;
    return (int)syscall(SYS_sched_yield);
}

// Open MPI waits for the other ranks to start, and to finish, in steps of 100 us.
EXPORTED int usleep(useconds_t microseconds)
{
    int (*real)(useconds_t);
    FIND_REAL(real);
    return real(microseconds == OPEN_MPI_STEP_US ? LONGER_STEP_US : microseconds);
}

// Open MPI takes a poll for idle even if it moved data over TCP, which it does with these two.
EXPORTED ssize_t readv(int descriptor, const struct iovec *pieces, int count)
{
    ssize_t (*real)(int, const struct iovec *, int);
    FIND_REAL(real);
    waiter.idle_polls = 0;
    return real(descriptor, pieces, count);
}

EXPORTED ssize_t writev(int descriptor, const struct iovec *pieces, int count)
{
    ssize_t (*real)(int, const struct iovec *, int);
    FIND_REAL(real);
    waiter.idle_polls = 0;
    return real(descriptor, pieces, count);
}
