#include "nvml/state.h"

#include "core/settings.h"
#include "core/support.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#ifndef HEALTH_VARIABLE
#define HEALTH_VARIABLE "DDPSIM_NVML"
#endif

static const struct {
    const char *name;
    uint64_t healthy;
} PROPERTIES[PROPERTY_COUNT] = {
    [PROPERTY_LANES] = {"lanes", 16},
    [PROPERTY_MOST_LANES] = {"most_lanes", 16},
    [PROPERTY_POWER_STATE] = {"pstate", 0},
    [PROPERTY_NVLINKS] = {"nvlinks", 18},
    [PROPERTY_NVSWITCH] = {"nvswitch", 1},
    [PROPERTY_FABRIC_STATE] = {"fabric_state", FABRIC_COMPLETED},
    [PROPERTY_CLUSTER] = {"cluster", 0},
    [PROPERTY_CLIQUE] = {"clique", 0},
    [PROPERTY_FABRIC_STATUS] = {"fabric_status", 0},
    [PROPERTY_MHZ] = {"mhz", 1980},
    [PROPERTY_MOST_MHZ] = {"most_mhz", 1980},
    [PROPERTY_MEMORY_MHZ] = {"memory_mhz", 2619},
    [PROPERTY_MOST_MEMORY_MHZ] = {"most_memory_mhz", 2619},
    [PROPERTY_CELSIUS] = {"celsius", 45},
    [PROPERTY_WATTS] = {"watts", 300},
    [PROPERTY_WATT_LIMIT] = {"watt_limit", 700},
    [PROPERTY_DEFAULT_WATT_LIMIT] = {"default_watt_limit", 700},
    [PROPERTY_GENERATION] = {"pcie_generation", 5},
    [PROPERTY_MOST_GENERATION] = {"most_pcie_generation", 5},
    [PROPERTY_XID] = {"xid", 0},
    [PROPERTY_HAS_EVENTS] = {"events", 1},
    [PROPERTY_RECOVERY_ACTION] = {"recovery_action", 0},
    [PROPERTY_PCIE_REPLAYS] = {"pcie_replays", 0},
    [PROPERTY_PCIE_FATAL] = {"pcie_fatal", 0},
    [PROPERTY_NVLINK_ERRORS] = {"nvlink_errors", 0},
    [PROPERTY_NVLINK_FAILURES] = {"nvlink_failures", 0},
    [PROPERTY_NVLINK_VERSION] = {"nvlink_version", 4},
    [PROPERTY_ECC] = {"ecc", 0},
    [PROPERTY_REMAP_PENDING] = {"remap_pending", 0},
    [PROPERTY_REMAP_FAILED] = {"remap_failed", 0},
    [PROPERTY_CLOCKS] = {"clocks", 4}, // the ordinary power cap
    [PROPERTY_PROCESSES] = {"processes", 0},
    [PROPERTY_ERROR] = {"error", 0},
    [PROPERTY_DRIVER] = {"driver", 580},
    [PROPERTY_FENCED] = {"fenced", 0},
    [PROPERTY_INIT_ERROR] = {"init_error", 0},
};

static enum property property_named(const char *name)
{
    for (enum property property = 0; property < PROPERTY_COUNT; property++)
        if (strcmp(name, PROPERTIES[property].name) == 0)
            return property;
    sim_die(HEALTH_VARIABLE ": there is no key '%s'", name);
}

static uint64_t apply_rule(char *rule, int gpu, unsigned sample, enum property property,
                           uint64_t value)
{
    uint64_t changed = value;
    bool applies = true;
    for (char *text; (text = strsep(&rule, ",")) && *text;) {
        const char *key = strsep(&text, "=");
        uint64_t number = sim_parse_integer(HEALTH_VARIABLE, text ? text : "", 0, INT_MAX);
        if (strcmp(key, "gpu") == 0)
            applies &= (uint64_t)gpu == number;
        else if (strcmp(key, "from") == 0)
            applies &= sample >= number;
        else if (strcmp(key, "until") == 0)
            applies &= sample <= number;
        else if (property_named(key) == property)
            changed = number;
    }
    return applies ? changed : value;
}

uint64_t gpu_property(int gpu, unsigned sample, enum property property)
{
    const char *setting = getenv(HEALTH_VARIABLE);
    char rules[1024];
    sim_format(rules, sizeof rules, "%s", setting ? setting : "");
    uint64_t value = PROPERTIES[property].healthy;
    for (char *rest = rules; rest;)
        value = apply_rule(strsep(&rest, ";"), gpu, sample, property, value);
    return value;
}
