// What can be found wrong, and what each kind means for the run.
#ifndef RECORD_FINDINGS_H
#define RECORD_FINDINGS_H

#include "base/exit_code.h"

#include <stdbool.h>

enum finding_id {
    FINDING_LAUNCHER_MISMATCH,
    FINDING_NESTED_LAUNCH,
    FINDING_OPTION_MISMATCH,
    FINDING_NO_DEVICE,
    FINDING_TOO_FEW_DEVICES,
    FINDING_DUPLICATE_DEVICE,
    FINDING_OUT_OF_MEMORY,
    FINDING_VERSION_MISMATCH,
    FINDING_INTERFACE,
    FINDING_SOCKET_FALLBACK,
    FINDING_ENV_MISMATCH,
    FINDING_HARDWARE_MISMATCH,
    FINDING_HOSTNAME,
    FINDING_SMALL_SHM,
    FINDING_MEMLOCK,
    FINDING_CPU_BINDING,
    FINDING_FENCED_DEVICES,
    FINDING_DEVICE_BUSY,
    FINDING_PRELOAD,
    FINDING_COVERAGE,
    FINDING_DEVICE_HEALTH,
    FINDING_PORT_HEALTH,
    FINDING_WRONG_DATA,
    FINDING_BROKEN_BARRIER,
    FINDING_HANG,
    FINDING_DEAD_LINK,
    FINDING_LIBRARY_ERROR,
    FINDING_SLOW_RANK,
    FINDING_SLOW_NODE,
    FINDING_SLOW_LINK,
    FINDING_FLAKY,
    FINDING_BELOW_CRITERIA,
    FINDING_REGRESSION,
    FINDING_SLOW_PATH,
    FINDING_FILE_LIMIT,
    FINDING_COUNT,
};
extern const char *const finding_names[];

// The exit code, if it fails the run.
extern const enum exit_code finding_exit_codes[FINDING_COUNT];

bool finding_can_be_waived(int id);

// It can be found before MPI starts, among the set-up checks, and in a stopped job.
extern const char FILE_LIMIT_REMEDY[];

enum severity { SEVERITY_FAIL, SEVERITY_WARN, SEVERITY_INFO };
extern const char *const severity_names[];

#endif
