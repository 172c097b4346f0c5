// A thread that sleeps while its rank makes progress. On a missed deadline, an error, a lost rank
// or an urgent signal it finds out what it can, and has the job ended. docs/dev/hangs.md
// gives the timelines.
#pragma once

#include "hang/device_check.h"
#include "hang/exchange.h"
#include "job/launcher.h"
#include "job/progress.h"

// Called on the watchdog's thread.
struct watchdog_client {
    void *context;
    bool (*is_writing)(void *context); // whether a report is waiting for its file system
    // An urgent signal has reached the reporter: write what there is, now.
    void (*interrupted)(void *context, int signal_number, MPI_Comm abort_on);
    // Reports and ends the job. `job_state` is NULL after a signal. `abort_on` is MPI_COMM_NULL if
    // MPI must not be called. Returns only if the run has meanwhile ended by itself.
    void (*conclude)(void *context, struct job_state *job_state, MPI_Comm abort_on);
    // Ends this process without a word, since another rank has reported, or should have.
    void (*give_up)(enum exit_code exit_code);
    bool is_guest; // in another program, whose open files are its own affair until there is a hang
};

struct watchdog {
    struct progress *progress;
    struct watchdog_client client;
    pthread_t thread;
    int stop_descriptor;
    bool is_under_mpirun; // Open MPI's, and with the program's own signal handlers
    bool has_relay;       // that mpirun, across nodes

    pthread_mutex_t lock; // over the rest, and held while this thread is inside MPI
    struct channel channel;
    struct device_check device;
};

bool watchdog_start(struct watchdog *watchdog, struct progress *progress, struct launch launch,
                    const struct watchdog_client *client);
void watchdog_stop(struct watchdog *watchdog);

// The watchdogs may talk on `comm`; MPI_COMM_NULL forbids it. Waits for any talk in progress.
void watchdog_set_channel(struct watchdog *watchdog, MPI_Comm comm, int rank, int size, int backup);

// How to ask this rank's device whether it is alive; NULL for none.
void watchdog_set_device(struct watchdog *watchdog, bool (*answers)(void *), void *device);
