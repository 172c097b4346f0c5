// Default mutexes fail only when they are misused, which is a bug and not a condition to handle.
#pragma once

#include <pthread.h>
#include <stdlib.h>

static inline void lock(pthread_mutex_t *mutex)
{
    if (pthread_mutex_lock(mutex) != 0)
        abort();
}

static inline void unlock(pthread_mutex_t *mutex)
{
    if (pthread_mutex_unlock(mutex) != 0)
        abort();
}
