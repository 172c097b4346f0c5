// Small tools for the whole simulator. A failure of the machine beneath it aborts the process, so
// that it is never mistaken for a simulated fault.
#ifndef SIM_SUPPORT_H
#define SIM_SUPPORT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define SIM_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))
#define SIM_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define SIM_NEVER UINT64_MAX
#define SIM_MIB (UINT64_C(1) << 20)

void sim_log(const char *format, ...) SIM_PRINTF(1);
_Noreturn void sim_die(const char *format, ...) SIM_PRINTF(1);
// Aborts unless status is 0. It is an error number, or -1 with errno set.
void sim_require(int status, const char *what);
// Truncates what does not fit.
void sim_format(char *text, size_t size, const char *format, ...) SIM_PRINTF(3);
// Zeroed, and never NULL.
void *sim_allocate(size_t bytes);
uint64_t sim_hash(uint64_t seed, const char *text);

void sim_lock(pthread_mutex_t *mutex);
void sim_unlock(pthread_mutex_t *mutex);

uint64_t sim_now_ns(void);
void sim_sleep_until(uint64_t deadline_ns);
// Sleeps while *word is `seen`, but may return early. The word may be shared between processes.
void sim_futex_wait(atomic_uint *word, unsigned seen, uint64_t deadline_ns);
// Increments *word and wakes all who sleep on it.
void sim_futex_advance(atomic_uint *word);

static inline uint64_t sim_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t sim_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

#endif
