// The file that a thread is waiting for. No call on a dead file system can be interrupted, but
// another thread can keep this one from ever going on, and so take its place.
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct file_wait {
    pthread_mutex_t lock; // recursive
    int file;
    double since, limit; // the limit is 0 unless a thread is waiting
};

// One end will do for several beginnings. Both keep errno.
void file_wait_begin(struct file_wait *wait, int file, double limit);
void file_wait_end(struct file_wait *wait);

bool file_wait_is_on(struct file_wait *wait);

// True if the wait is past its limit. From then on, only the caller can begin or end one.
bool file_wait_seize(struct file_wait *wait);
