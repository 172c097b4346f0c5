#include "core/support.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { NS_PER_SECOND = 1000000000, LONGEST_SPIN_NS = 12000 };

// One write, so that the lines of several ranks do not interleave.
__attribute__((format(printf, 1, 0))) static void log_line(const char *format, va_list arguments)
{
    char line[512];
    if (vsnprintf(line, sizeof line, format, arguments) < 0 ||
        fprintf(stderr, "ddpsim: %s\n", line) < 0)
        clearerr(stderr);
}

void sim_log(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(format, arguments);
    va_end(arguments);
}

void sim_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(format, arguments);
    va_end(arguments);
    abort();
}

void sim_require(int status, const char *what)
{
    if (status != 0)
        sim_die("%s: %s", what, strerror(status < 0 ? errno : status));
}

void sim_format(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, size, format, arguments);
    va_end(arguments);
    sim_require(length < 0 ? -1 : 0, "vsnprintf");
}

void *sim_allocate(size_t bytes)
{
    void *memory = calloc(1, bytes > 0 ? bytes : 1);
    if (!memory)
        sim_die("cannot allocate %zu bytes", bytes);
    return memory;
}

uint64_t sim_hash(uint64_t seed, const char *text)
{
    uint64_t hash = seed;
    do {
        hash = (hash + (unsigned char)*text + 1) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 29;
    } while (*text++);
    return hash;
}

void sim_lock(pthread_mutex_t *mutex)
{
    sim_require(pthread_mutex_lock(mutex), "pthread_mutex_lock");
}

void sim_unlock(pthread_mutex_t *mutex)
{
    sim_require(pthread_mutex_unlock(mutex), "pthread_mutex_unlock");
}

uint64_t sim_now_ns(void)
{
    struct timespec now;
    sim_require(clock_gettime(CLOCK_MONOTONIC, &now), "clock_gettime");
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

void sim_sleep_until(uint64_t deadline_ns)
{
    atomic_uint never_changes = 0;
    while (sim_now_ns() < deadline_ns)
        sim_futex_wait(&never_changes, 0, deadline_ns);
}

void sim_futex_wait(atomic_uint *word, unsigned seen, uint64_t deadline_ns)
{
    // On a busy machine, giving up the CPU for microseconds loses it for milliseconds.
    if (deadline_ns <= sim_now_ns() + LONGEST_SPIN_NS) {
        while (*word == seen && sim_now_ns() < deadline_ns)
            continue;
        return;
    }
    struct timespec deadline = {.tv_sec = (time_t)(deadline_ns / NS_PER_SECOND),
                                .tv_nsec = (long)(deadline_ns % NS_PER_SECOND)};
    long status =
        syscall(SYS_futex, word, FUTEX_WAIT_BITSET, seen,
                deadline_ns == SIM_NEVER ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
    if (status < 0 && errno != EAGAIN && errno != EINTR && errno != ETIMEDOUT)
        sim_require(-1, "futex wait");
}

void sim_futex_advance(atomic_uint *word)
{
    atomic_fetch_add(word, 1);
    if (syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0) < 0)
        sim_require(-1, "futex wake");
}
