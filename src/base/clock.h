#pragma once

#include <stddef.h>

// Seconds on the monotonic clock.
double clock_now(void);

// The time of day, as "2026-01-31T23:59:00Z"; empty if it is not known.
void clock_utc(char *text, size_t size);

// May return early if a signal arrives.
void clock_sleep(double seconds);

// Seconds that this thread has been ready to run while its CPU ran something else; 0 if unknown.
double clock_cpu_wait(void);

// Paces a polling loop: it yields at first, so that a short wait ends promptly, and then sleeps,
// so that a long one leaves the CPU to the ranks that are being measured.
struct backoff {
    double since;
};
struct backoff backoff_start(void);
void backoff_pause(const struct backoff *backoff);
