// What can be found wrong, and what each kind means for the run.
#ifndef RECORD_FINDINGS_H
#define RECORD_FINDINGS_H

#include "base/exit_code.h"

enum finding_id {
    FINDING_OPTION_MISMATCH,
    FINDING_NO_DEVICE,
    FINDING_TOO_FEW_DEVICES,
    FINDING_DUPLICATE_DEVICE,
    FINDING_OUT_OF_MEMORY,
    FINDING_COVERAGE,
    FINDING_WRONG_DATA,
    FINDING_BROKEN_BARRIER,
    FINDING_HANG,
    FINDING_DEAD_LINK,
    FINDING_LIBRARY_ERROR,
    FINDING_SLOW_RANK,
    FINDING_SLOW_NODE,
    FINDING_SLOW_LINK,
    FINDING_FLAKY,
    FINDING_COUNT,
};
extern const char *const finding_names[];

// The exit code, if it fails the run. Those of EXIT_SETUP can be waived.
extern const enum exit_code finding_exit_codes[FINDING_COUNT];

enum severity { SEVERITY_FAIL, SEVERITY_WARN, SEVERITY_INFO };
extern const char *const severity_names[];

#endif
