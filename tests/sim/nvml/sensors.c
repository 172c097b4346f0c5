// A GPU's identity, gauges, error counters and Xids.
#include "core/fault.h"
#include "core/support.h"
#include "nvml/gpu.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>

enum { CLOCK_OF_MEMORY = 2, XID_EVENT = 0x8, VALUE_UNSIGNED = 1, VALUE_WIDE = 3 };
enum { OLD_ERRORS = 5000, FAULTY_LINK = 7, FIELD_LINK_STATE = 165 };

struct field {
    unsigned id, scope;
    long long timestamp, latency;
    int type, result;
    unsigned long long value;
};

struct event {
    struct gpu *gpu;
    unsigned long long type, xid;
    unsigned gpu_instance, compute_instance;
};

struct event_set {
    struct gpu *gpu;
    unsigned next_sample; // the first whose Xid has not been looked at
};

static int answer(const char *function, const struct gpu *gpu, uint64_t value, unsigned *answer)
{
    int injected = sim_strike_host_call(function, 0);
    *answer = (unsigned)value;
    return injected ? injected : enter(gpu);
}

#define GAUGE(function, value)                       \
    int function(struct gpu *gpu, unsigned *figure)  \
    {                                                \
        return answer(__func__, gpu, value, figure); \
    }

GAUGE(nvmlDeviceGetPowerUsage, 1000 * get(gpu, PROPERTY_WATTS))
GAUGE(nvmlDeviceGetEnforcedPowerLimit, 1000 * get(gpu, PROPERTY_WATT_LIMIT))
GAUGE(nvmlDeviceGetPowerManagementDefaultLimit, 1000 * get(gpu, PROPERTY_DEFAULT_WATT_LIMIT))
GAUGE(nvmlDeviceGetCurrPcieLinkGeneration, get(gpu, PROPERTY_GENERATION))
GAUGE(nvmlDeviceGetMaxPcieLinkGeneration, get(gpu, PROPERTY_MOST_GENERATION))

int nvmlDeviceGetClockInfo(struct gpu *gpu, int clock, unsigned *mhz)
{
    enum property property = clock == CLOCK_OF_MEMORY ? PROPERTY_MEMORY_MHZ : PROPERTY_MHZ;
    return answer(__func__, gpu, get(gpu, property), mhz);
}

int nvmlDeviceGetMaxClockInfo(struct gpu *gpu, int clock, unsigned *mhz)
{
    enum property property =
        clock == CLOCK_OF_MEMORY ? PROPERTY_MOST_MEMORY_MHZ : PROPERTY_MOST_MHZ;
    return answer(__func__, gpu, get(gpu, property), mhz);
}

int nvmlDeviceGetTemperature(struct gpu *gpu, int sensor, unsigned *celsius)
{
    return sensor ? INVALID_ARGUMENT : answer(__func__, gpu, get(gpu, PROPERTY_CELSIUS), celsius);
}

#define NAME(function, ...)                                  \
    int function(struct gpu *gpu, char *name, unsigned size) \
    {                                                        \
        int injected = sim_strike_host_call(__func__, 0);    \
        sim_format(name, size, __VA_ARGS__);                 \
        return injected ? injected : enter(gpu);             \
    }

NAME(nvmlDeviceGetSerial, "%011" PRIu64 "%02d", sim_hash(0, sim_settings()->hostname) >> 28,
     (int)(gpu - gpus))
NAME(nvmlDeviceGetBoardPartNumber, "000-SIMULATED-000")
NAME(nvmlDeviceGetVbiosVersion, "96.00.00.00.01")

// Every counter starts with errors from long ago, so that only growth may count.
static void fill_field(const struct gpu *gpu, struct field *field)
{
    static const struct {
        unsigned id;
        unsigned oldest, newest; // the versions of NVLink that have it
        bool is_of_link;
        enum property property;
    } FIELDS[] = {
        {45, 1, 4, false, PROPERTY_NVLINK_ERRORS},    {59, 1, 4, false, PROPERTY_NVLINK_FAILURES},
        {163, 4, 4, true, PROPERTY_NVLINK_ERRORS},    {162, 4, 4, true, PROPERTY_NVLINK_FAILURES},
        {221, 5, 5, true, PROPERTY_NVLINK_ERRORS},    {214, 5, 5, true, PROPERTY_NVLINK_FAILURES},
        {94, 0, 5, false, PROPERTY_PCIE_REPLAYS},     {180, 0, 5, false, PROPERTY_PCIE_FATAL},
        {230, 0, 5, false, PROPERTY_RECOVERY_ACTION},
    };
    uint64_t version = get(gpu, PROPERTY_NVLINK_VERSION);
    field->result = NOT_SUPPORTED;
    field->value = UINT64_MAX;
    for (size_t i = 0; i < SIM_LENGTH(FIELDS); i++) {
        if (FIELDS[i].id != field->id || version < FIELDS[i].oldest || version > FIELDS[i].newest)
            continue;
        bool is_struck = !FIELDS[i].is_of_link || field->scope == FAULTY_LINK;
        uint64_t value = is_struck ? get(gpu, FIELDS[i].property) : 0;
        bool is_count = FIELDS[i].property != PROPERTY_RECOVERY_ACTION;
        field->result = field->scope < NVLINKS_BUILT_IN ? SUCCESS : INVALID_ARGUMENT;
        field->type = is_count ? VALUE_WIDE : VALUE_UNSIGNED;
        // What a narrow value leaves of the union is undefined.
        field->value = is_count ? OLD_ERRORS + value : UINT64_MAX << 32 | value;
    }
    // The real NCCL prefers this to nvmlDeviceGetNvLinkState.
    if (field->id == FIELD_LINK_STATE && field->scope < NVLINKS_BUILT_IN)
        *field = (struct field){field->id, field->scope, .type = VALUE_UNSIGNED,
                                .value = field->scope < get(gpu, PROPERTY_NVLINKS)};
}

int nvmlDeviceGetFieldValues(struct gpu *gpu, int count, struct field *fields)
{
    int injected = sim_strike_host_call(__func__, 0);
    for (int i = 0; i < count; i++)
        fill_field(gpu, &fields[i]);
    return injected ? injected : enter(gpu);
}

int nvmlEventSetCreate(struct event_set **set)
{
    int injected = sim_strike_host_call(__func__, 0);
    if (!injected)
        *set = sim_allocate(sizeof **set);
    return injected;
}

int nvmlEventSetFree(struct event_set *set)
{
    free(set);
    return sim_strike_host_call(__func__, 0);
}

int nvmlDeviceRegisterEvents(struct gpu *gpu, unsigned long long types, struct event_set *set)
{
    int injected = sim_strike_host_call(__func__, 0);
    if (types & XID_EVENT)
        *set = (struct event_set){gpu, atomic_load(&gpu->samples) + 1};
    return injected ? injected : get(gpu, PROPERTY_HAS_EVENTS) ? enter(gpu) : NOT_SUPPORTED;
}

// There is one Xid for each sample at which `xid` is set. It never waits.
int nvmlEventSetWait_v2(struct event_set *set, struct event *event, unsigned milliseconds)
{
    (void)milliseconds;
    int injected = sim_strike_host_call(__func__, 0);
    while (!injected && set->gpu && set->next_sample <= atomic_load(&set->gpu->samples)) {
        uint64_t xid = gpu_property((int)(set->gpu - gpus), set->next_sample++, PROPERTY_XID);
        *event = (struct event){set->gpu, XID_EVENT, xid, UINT32_MAX, UINT32_MAX};
        if (xid)
            return SUCCESS;
    }
    return injected ? injected : TIMEOUT;
}
