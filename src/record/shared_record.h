// A record that two threads share: the main thread writes it, and the watchdog may take it over.
#pragma once

#include "record/record.h"

#include <pthread.h>

struct shared_record {
    pthread_mutex_t lock;
    struct record record;
    int test;          // that is running
    double share_done; // of that test, in this cycle
    // Called, under the lock, after each change. A milestone is worth writing to disk at once.
    void (*changed)(void *context, bool is_milestone);
    void *context;
};
