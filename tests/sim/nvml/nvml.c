// NVML's entry points. A toolkit need not have nvml.h, so the few types are spelled out.
#include "core/fault.h"
#include "core/support.h"
#include "cuda/inventory.h"
#include "nvml/gpu.h"

#include <string.h>

enum { FAR_END_GPU = 0, FAR_END_SWITCH = 2 };
enum { FIRST_OTHER_PID = 4200000 };
enum { FIRST_BUS = 0x1a, BUS_STEP = 3 }; // as cuda/inventory.c numbers them

struct process {
    unsigned pid;
    unsigned long long bytes;
    unsigned gpu_instance, compute_instance;
};

struct fabric_info_v2 {
    unsigned version;
    unsigned char cluster_uuid[16];
    int status;
    unsigned clique_id;
    unsigned char state;
    unsigned health_mask;
};

struct pci_address {
    char bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
};

struct gpu gpus[SIM_MAX_DEVICES];
atomic_int users;

#define RETURN_INJECTED_ERROR()                           \
    do {                                                  \
        int injected = sim_strike_host_call(__func__, 0); \
        if (injected)                                     \
            return injected;                              \
    } while (0)

int nvmlInit_v2(void)
{
    RETURN_INJECTED_ERROR();
    int error = sim_settings()->gpus == 0 ? DRIVER_NOT_LOADED : (int)get(gpus, PROPERTY_INIT_ERROR);
    if (!error)
        atomic_fetch_add(&users, 1);
    return error;
}

int nvmlShutdown(void)
{
    RETURN_INJECTED_ERROR();
    return atomic_fetch_sub(&users, 1) > 0 ? SUCCESS : UNINITIALIZED;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    RETURN_INJECTED_ERROR();
    sim_format(version, size, "%d.0 (simulated)", (int)get(gpus, PROPERTY_DRIVER));
    return SUCCESS;
}

// CUDA_VISIBLE_DEVICES means nothing to NVML. A device cgroup that matches it does.
static bool is_shown(int index)
{
    const struct sim_inventory *visible = sim_inventory();
    for (int i = 0; i < visible->count; i++)
        if (visible->gpus[i].physical_index == index)
            return true;
    return !get(gpus, PROPERTY_FENCED);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    RETURN_INJECTED_ERROR();
    *count = 0;
    for (int index = 0; index < sim_settings()->gpus; index++)
        *count += is_shown(index);
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct gpu **gpu)
{
    RETURN_INJECTED_ERROR();
    if (atomic_load(&users) <= 0)
        return UNINITIALIZED;
    for (int index = 0; index < sim_settings()->gpus; index++) {
        char own[sizeof sim_inventory()->gpus->bus_id];
        sim_format(own, sizeof own, "0000:%02x:00.0", FIRST_BUS + BUS_STEP * (unsigned)index);
        if (strcasecmp(own, bus_id) == 0 && is_shown(index)) {
            *gpu = &gpus[index];
            return SUCCESS;
        }
    }
    return NOT_FOUND;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct gpu *gpu, unsigned *count,
                                            struct process *processes)
{
    RETURN_INJECTED_ERROR();
    unsigned room = *count;
    *count = (unsigned)get(gpu, PROPERTY_PROCESSES);
    if (*count > room)
        return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++)
        processes[i] = (struct process){FIRST_OTHER_PID + i, 256 * SIM_MIB};
    return enter(gpu);
}

int nvmlDeviceGetTotalEccErrors(struct gpu *gpu, int type, int counter, unsigned long long *errors)
{
    RETURN_INJECTED_ERROR();
    // Corrected errors and old ones are plentiful, so that reading the wrong counter shows.
    *errors = type == 1 && counter == 0 ? get(gpu, PROPERTY_ECC) : 1000;
    return enter(gpu);
}

int nvmlDeviceGetRemappedRows(struct gpu *gpu, unsigned *corrected, unsigned *uncorrected,
                              unsigned *pending, unsigned *failed)
{
    RETURN_INJECTED_ERROR();
    *corrected = *uncorrected = 1; // rows that were remapped long ago
    *pending = (unsigned)get(gpu, PROPERTY_REMAP_PENDING);
    *failed = (unsigned)get(gpu, PROPERTY_REMAP_FAILED);
    return enter(gpu);
}

int nvmlDeviceGetCurrPcieLinkWidth(struct gpu *gpu, unsigned *lanes)
{
    RETURN_INJECTED_ERROR();
    *lanes = (unsigned)get(gpu, PROPERTY_LANES);
    return enter(gpu);
}

int nvmlDeviceGetMaxPcieLinkWidth(struct gpu *gpu, unsigned *lanes)
{
    RETURN_INJECTED_ERROR();
    *lanes = (unsigned)get(gpu, PROPERTY_MOST_LANES);
    return enter(gpu);
}

int nvmlDeviceGetPerformanceState(struct gpu *gpu, int *state)
{
    RETURN_INJECTED_ERROR();
    *state = (int)get(gpu, PROPERTY_POWER_STATE);
    return enter(gpu);
}

int nvmlDeviceGetNvLinkState(struct gpu *gpu, unsigned link, int *is_active)
{
    RETURN_INJECTED_ERROR();
    *is_active = link < get(gpu, PROPERTY_NVLINKS);
    return link < NVLINKS_BUILT_IN ? enter(gpu) : INVALID_ARGUMENT;
}

int nvmlDeviceGetNvLinkRemoteDeviceType(struct gpu *gpu, unsigned link, int *type)
{
    RETURN_INJECTED_ERROR();
    *type = get(gpu, PROPERTY_NVSWITCH) ? FAR_END_SWITCH : FAR_END_GPU;
    return link < get(gpu, PROPERTY_NVLINKS) ? enter(gpu) : INVALID_ARGUMENT;
}

int nvmlDeviceGetGpuFabricInfoV(struct gpu *gpu, struct fabric_info_v2 *info)
{
    RETURN_INJECTED_ERROR();
    if (info->version != (sizeof *info | 2U << 24))
        return ARGUMENT_VERSION_MISMATCH;
    *info = (struct fabric_info_v2){.version = info->version,
                                    .status = (int)get(gpu, PROPERTY_FABRIC_STATUS),
                                    .clique_id = (unsigned)get(gpu, PROPERTY_CLIQUE),
                                    .state = (unsigned char)get(gpu, PROPERTY_FABRIC_STATE)};
    uint64_t cluster = get(gpu, PROPERTY_CLUSTER);
    memcpy(info->cluster_uuid, &cluster, sizeof cluster);
    return enter(gpu);
}

int nvmlDeviceGetCurrentClocksEventReasons(struct gpu *gpu, unsigned long long *reasons)
{
    RETURN_INJECTED_ERROR();
    atomic_fetch_add(&gpu->samples, 1);
    *reasons = get(gpu, PROPERTY_CLOCKS);
    return enter(gpu);
}

// Only the real NCCL calls the rest.

const char *nvmlErrorString(int error)
{
    static const char *const texts[] = {
        [SUCCESS] = "Success",
        [UNINITIALIZED] = "Uninitialized",
        [INVALID_ARGUMENT] = "Invalid Argument",
        [NOT_SUPPORTED] = "Not Supported",
        [NOT_FOUND] = "Not Found",
        [INSUFFICIENT_SIZE] = "Insufficient Size",
        [DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [GPU_IS_LOST] = "GPU is lost",
    };
    return (size_t)error < SIM_LENGTH(texts) && texts[error] ? texts[error] : "Unknown Error";
}

int nvmlDeviceGetHandleByPciBusId(const char *bus_id, struct gpu **gpu)
{
    return nvmlDeviceGetHandleByPciBusId_v2(bus_id, gpu);
}

int nvmlDeviceGetHandleByIndex(unsigned wanted, struct gpu **gpu)
{
    for (int index = 0; index < sim_settings()->gpus; index++) {
        if (is_shown(index) && wanted-- == 0) {
            *gpu = &gpus[index];
            return enter(*gpu);
        }
    }
    return INVALID_ARGUMENT;
}

int nvmlDeviceGetCudaComputeCapability(struct gpu *gpu, int *major, int *minor)
{
    *major = sim_settings()->capability / 10;
    *minor = sim_settings()->capability % 10;
    return enter(gpu);
}

int nvmlDeviceGetP2PStatus(struct gpu *gpu, struct gpu *peer, int capability, int *status)
{
    (void)peer, (void)capability;
    *status = 0; // it works
    return enter(gpu);
}

int nvmlDeviceGetNvLinkCapability(struct gpu *gpu, unsigned link, int capability, unsigned *has)
{
    (void)capability;
    *has = 1;
    return link < NVLINKS_BUILT_IN ? enter(gpu) : INVALID_ARGUMENT;
}

// Every link leads to an NVSwitch, which has the address that a virtual machine shows for one.
int nvmlDeviceGetNvLinkRemotePciInfo(struct gpu *gpu, unsigned link, struct pci_address *remote)
{
    *remote = (struct pci_address){.bus_id = "FFFFFFF:FFFF:FF"};
    return link < get(gpu, PROPERTY_NVLINKS) ? enter(gpu) : INVALID_ARGUMENT;
}
