// Reads NCCL's log, and leaves the user with the log that they asked for, where they asked for it.
#ifndef PROBE_LOG_TAP_H
#define PROBE_LOG_TAP_H

#include "doctor/nccl_log.h"
#include "probe/settings.h"

// Zero reads nothing.
struct log_tap {
    struct relay *relay; // if NCCL writes to a pipe of ours
    struct text file;    // if it writes to the user's own file
    long read_up_to;
};

// Before NCCL's first call. Unless the environment may be changed, only the user's file is read.
void log_tap_open(struct log_tap *tap, const struct settings *settings, bool may_set_variables);

// Adds what has been logged so far.
void log_tap_read(struct log_tap *tap, struct nccl_choice *choice);
void log_tap_close(struct log_tap *tap);

#endif
