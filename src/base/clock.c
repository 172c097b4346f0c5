#include "base/clock.h"

#include "base/sysfile.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

static const double SPIN_SECONDS = 200e-6;
static const double LONGEST_SLEEP_SECONDS = 1e-3;
// A sleeper wakes late by at most this share of the time that it has already waited.
static const double SLEEP_SHARE = 1.0 / 32;

double clock_now(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); // Linux always has this clock
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void clock_utc(char *text, size_t size)
{
    time_t now = time(NULL);
    struct tm utc;
    if (!gmtime_r(&now, &utc) || !strftime(text, size, "%Y-%m-%dT%H:%M:%SZ", &utc))
        text[0] = '\0';
}

void clock_sleep(double seconds)
{
    struct timespec span = {.tv_sec = (time_t)seconds};
    span.tv_nsec = (long)((seconds - (double)span.tv_sec) * 1e9);
    (void)nanosleep(&span, NULL);
}

double clock_cpu_wait(void)
{
    char line[96], *second_field = NULL;
    if (!sysfile_line("/proc/thread-self/schedstat", "", line, sizeof line))
        return 0;
    (void)strtoull(line, &second_field, 10);
    return 1e-9 * (double)strtoull(second_field, NULL, 10);
}

struct backoff backoff_start(void)
{
    return (struct backoff){.since = clock_now()};
}

void backoff_pause(const struct backoff *backoff)
{
    double waited = clock_now() - backoff->since;
    if (waited < SPIN_SECONDS)
        (void)sched_yield();
    else
        clock_sleep(fmin(waited * SLEEP_SHARE, LONGEST_SLEEP_SECONDS));
}
