#include "record/findings.h"

#include <stddef.h>

const char *const finding_names[] = {
    [FINDING_OPTION_MISMATCH] = "option-mismatch",
    [FINDING_NO_DEVICE] = "no-device",
    [FINDING_TOO_FEW_DEVICES] = "too-few-devices",
    [FINDING_DUPLICATE_DEVICE] = "duplicate-device",
    [FINDING_OUT_OF_MEMORY] = "out-of-memory",
    [FINDING_COVERAGE] = "coverage",
    [FINDING_WRONG_DATA] = "wrong-data",
    [FINDING_BROKEN_BARRIER] = "broken-barrier",
    [FINDING_HANG] = "hang",
    [FINDING_DEAD_LINK] = "dead-link",
    [FINDING_LIBRARY_ERROR] = "library-error",
    [FINDING_SLOW_RANK] = "slow-rank",
    [FINDING_SLOW_NODE] = "slow-node",
    [FINDING_SLOW_LINK] = "slow-link",
    [FINDING_FLAKY] = "flaky",
    [FINDING_COUNT] = NULL,
};

const enum exit_code finding_exit_codes[FINDING_COUNT] = {
    [FINDING_OPTION_MISMATCH] = EXIT_SETUP,
    [FINDING_NO_DEVICE] = EXIT_SETUP,
    [FINDING_TOO_FEW_DEVICES] = EXIT_SETUP,
    [FINDING_DUPLICATE_DEVICE] = EXIT_SETUP,
    [FINDING_OUT_OF_MEMORY] = EXIT_SETUP,
    [FINDING_COVERAGE] = EXIT_SETUP,
    [FINDING_WRONG_DATA] = EXIT_WRONG,
    [FINDING_BROKEN_BARRIER] = EXIT_WRONG,
    [FINDING_HANG] = EXIT_HANG,
    [FINDING_DEAD_LINK] = EXIT_HANG,
    [FINDING_LIBRARY_ERROR] = EXIT_ERROR,
    [FINDING_SLOW_RANK] = EXIT_SLOW,
    [FINDING_SLOW_NODE] = EXIT_SLOW,
    [FINDING_SLOW_LINK] = EXIT_SLOW,
    [FINDING_FLAKY] = EXIT_SLOW,
};

const char *const severity_names[] = {"fail", "warn", "info", NULL};
