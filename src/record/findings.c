#include "record/findings.h"

#include <stddef.h>

const char *const finding_names[] = {
    [FINDING_LAUNCHER_MISMATCH] = "launcher-mismatch",
    [FINDING_NESTED_LAUNCH] = "nested-launch",
    [FINDING_OPTION_MISMATCH] = "option-mismatch",
    [FINDING_NO_DEVICE] = "no-device",
    [FINDING_TOO_FEW_DEVICES] = "too-few-devices",
    [FINDING_DUPLICATE_DEVICE] = "duplicate-device",
    [FINDING_OUT_OF_MEMORY] = "out-of-memory",
    [FINDING_VERSION_MISMATCH] = "version-mismatch",
    [FINDING_INTERFACE] = "interface",
    [FINDING_SOCKET_FALLBACK] = "socket-fallback",
    [FINDING_ENV_MISMATCH] = "env-mismatch",
    [FINDING_HARDWARE_MISMATCH] = "hardware-mismatch",
    [FINDING_HOSTNAME] = "hostname",
    [FINDING_SMALL_SHM] = "small-shm",
    [FINDING_MEMLOCK] = "memlock",
    [FINDING_CPU_BINDING] = "cpu-binding",
    [FINDING_FENCED_DEVICES] = "fenced-devices",
    [FINDING_DEVICE_BUSY] = "device-busy",
    [FINDING_PRELOAD] = "preload",
    [FINDING_COVERAGE] = "coverage",
    [FINDING_DEVICE_HEALTH] = "device-health",
    [FINDING_PORT_HEALTH] = "port-health",
    [FINDING_WRONG_DATA] = "wrong-data",
    [FINDING_BROKEN_BARRIER] = "broken-barrier",
    [FINDING_HANG] = "hang",
    [FINDING_DEAD_LINK] = "dead-link",
    [FINDING_LIBRARY_ERROR] = "library-error",
    [FINDING_SLOW_RANK] = "slow-rank",
    [FINDING_SLOW_NODE] = "slow-node",
    [FINDING_SLOW_LINK] = "slow-link",
    [FINDING_FLAKY] = "flaky",
    [FINDING_BELOW_CRITERIA] = "below-criteria",
    [FINDING_REGRESSION] = "regression",
    [FINDING_SLOW_PATH] = "slow-path",
    [FINDING_FILE_LIMIT] = "file-limit",
    [FINDING_COUNT] = NULL,
};

const enum exit_code finding_exit_codes[FINDING_COUNT] = {
    [FINDING_LAUNCHER_MISMATCH] = EXIT_SETUP,
    [FINDING_NESTED_LAUNCH] = EXIT_SETUP,
    [FINDING_OPTION_MISMATCH] = EXIT_SETUP,
    [FINDING_NO_DEVICE] = EXIT_SETUP,
    [FINDING_TOO_FEW_DEVICES] = EXIT_SETUP,
    [FINDING_DUPLICATE_DEVICE] = EXIT_SETUP,
    [FINDING_OUT_OF_MEMORY] = EXIT_SETUP,
    [FINDING_VERSION_MISMATCH] = EXIT_SETUP,
    [FINDING_INTERFACE] = EXIT_SETUP,
    [FINDING_SOCKET_FALLBACK] = EXIT_SETUP,
    [FINDING_ENV_MISMATCH] = EXIT_SETUP,
    [FINDING_HARDWARE_MISMATCH] = EXIT_SETUP,
    [FINDING_HOSTNAME] = EXIT_SETUP,
    [FINDING_SMALL_SHM] = EXIT_SETUP,
    [FINDING_MEMLOCK] = EXIT_SETUP,
    [FINDING_CPU_BINDING] = EXIT_SETUP,
    [FINDING_FENCED_DEVICES] = EXIT_SETUP,
    [FINDING_DEVICE_BUSY] = EXIT_SETUP,
    [FINDING_PRELOAD] = EXIT_SETUP,
    [FINDING_COVERAGE] = EXIT_SETUP,
    [FINDING_DEVICE_HEALTH] = EXIT_SETUP,
    [FINDING_PORT_HEALTH] = EXIT_SETUP,
    [FINDING_WRONG_DATA] = EXIT_WRONG,
    [FINDING_BROKEN_BARRIER] = EXIT_WRONG,
    [FINDING_HANG] = EXIT_HANG,
    [FINDING_DEAD_LINK] = EXIT_HANG,
    [FINDING_LIBRARY_ERROR] = EXIT_ERROR,
    [FINDING_SLOW_RANK] = EXIT_SLOW,
    [FINDING_SLOW_NODE] = EXIT_SLOW,
    [FINDING_SLOW_LINK] = EXIT_SLOW,
    [FINDING_FLAKY] = EXIT_SLOW,
    [FINDING_BELOW_CRITERIA] = EXIT_SLOW,
    [FINDING_REGRESSION] = EXIT_SLOW,
    [FINDING_SLOW_PATH] = EXIT_SETUP,
    [FINDING_FILE_LIMIT] = EXIT_SETUP,
};

bool finding_can_be_waived(int id)
{
    return finding_exit_codes[id] == EXIT_SETUP;
}

const char FILE_LIMIT_REMEDY[] =
    "Raise the hard limit on open files (ulimit -Hn) on every node. Slurm: srun --propagate=NONE, "
    "with LimitNOFILE=131072 for slurmd. Docker: --ulimit nofile=131072. Over ssh: \"* - nofile "
    "131072\" in /etc/security/limits.conf";

const char *const severity_names[] = {"fail", "warn", "info", NULL};
