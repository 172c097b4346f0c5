// NCCL's configuration files, and the log that NCCL_DEBUG asks for.
#ifndef SIM_LOG_H
#define SIM_LOG_H

#include "core/support.h"

#include <stdbool.h>

enum subsystem {
    LOG_INIT = 1,
    LOG_P2P = 2,
    LOG_SHM = 4,
    LOG_NET = 8,
    LOG_ENV = 16,
    LOG_TUNING = 32,
    LOG_ALL = 63
};

// The first call puts the values of the configuration files into the environment. NULL if the
// variable is unset or empty.
const char *nccl_variable(const char *name);

long long nccl_number(const char *name, long long otherwise);

// Old versions print it on a communicator's rank 0, and newer ones log it on every rank.
void log_version(int rank);
bool log_has(unsigned subsystems);
void log_info(unsigned subsystems, const char *format, ...) SIM_PRINTF(2);
void log_warning(const char *text);

#endif
