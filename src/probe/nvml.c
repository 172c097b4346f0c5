#include "probe/nvml.h"

#include "base/alloc.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    NVML_SUCCESS = 0,
    NVML_NO_PERMISSION = 4,
    NVML_NOT_FOUND = 6,
    NVML_GPU_IS_LOST = 15,
};
enum { ECC_UNCORRECTED = 1, SINCE_DRIVER_LOAD = 0, MOST_NVLINKS = 36, MOST_PROCESSES = 256 };
enum { SAMPLE_EVERY_SECONDS = 1 };

struct process {
    unsigned pid;
    unsigned long long bytes; // all ones if unknown
    unsigned gpu_instance, compute_instance;
};

// A function that an old driver lacks is NULL.
struct nvml {
    int (*shut_down)(void);
    int (*driver_version)(char *version, unsigned size);
    int (*count)(unsigned *count);
    int (*find)(const char *bus_id, void **gpu);
    int (*processes)(void *gpu, unsigned *count, struct process *processes);
    int (*ecc_errors)(void *gpu, int type, int counter, unsigned long long *errors);
    int (*remapped_rows)(void *gpu, unsigned *corrected, unsigned *uncorrected, unsigned *pending,
                         unsigned *failed);
    int (*lanes)(void *gpu, unsigned *lanes);
    int (*most_lanes)(void *gpu, unsigned *lanes);
    int (*nvlink_state)(void *gpu, unsigned link, int *is_active);
    int (*clock_reasons)(void *gpu, unsigned long long *reasons);

    bool is_watching;
    void *watched;
    pthread_t watcher;
    sem_t stop;
    uint64_t reasons_seen;
};

#define LOAD(library, function, name) (*(void **)&(function) = dlsym(library, name))

struct nvml *nvml_open(char *why_not, size_t size)
{
    // Never closed: NCCL opens it too.
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    struct nvml *nvml = NEW_ARRAY(struct nvml, 1);
    int (*start)(void) = NULL, result = NVML_SUCCESS;
    if (!library || !LOAD(library, start, "nvmlInit_v2") ||
        !LOAD(library, nvml->shut_down, "nvmlShutdown") ||
        !LOAD(library, nvml->find, "nvmlDeviceGetHandleByPciBusId_v2") ||
        (result = start()) != NVML_SUCCESS) {
        if (result == NVML_SUCCESS)
            text_put(why_not, size, "%s", dlerror());
        else
            text_put(why_not, size, "nvmlInit returned %d", result);
        free(nvml);
        return NULL;
    }
    LOAD(library, nvml->driver_version, "nvmlSystemGetDriverVersion");
    LOAD(library, nvml->count, "nvmlDeviceGetCount_v2");
    LOAD(library, nvml->processes, "nvmlDeviceGetComputeRunningProcesses_v3");
    LOAD(library, nvml->ecc_errors, "nvmlDeviceGetTotalEccErrors");
    LOAD(library, nvml->remapped_rows, "nvmlDeviceGetRemappedRows");
    LOAD(library, nvml->lanes, "nvmlDeviceGetCurrPcieLinkWidth");
    LOAD(library, nvml->most_lanes, "nvmlDeviceGetMaxPcieLinkWidth");
    LOAD(library, nvml->nvlink_state, "nvmlDeviceGetNvLinkState");
    if (!LOAD(library, nvml->clock_reasons, "nvmlDeviceGetCurrentClocksEventReasons"))
        LOAD(library, nvml->clock_reasons, "nvmlDeviceGetCurrentClocksThrottleReasons");
    return nvml;
}

void nvml_close(struct nvml *nvml)
{
    if (!nvml)
        return;
    nvml_collect_clock_reasons(nvml);
    (void)nvml->shut_down(); // nothing depends on it
    free(nvml);
}

void nvml_driver_version(const struct nvml *nvml, struct software *driver)
{
    char version[80] = ""; // as long as NVML asks for
    if (nvml && nvml->driver_version &&
        nvml->driver_version(version, sizeof version) == NVML_SUCCESS)
        PUT(driver->version, "%s", version);
}

int nvml_device_count(const struct nvml *nvml)
{
    unsigned count;
    return nvml && nvml->count && nvml->count(&count) == NVML_SUCCESS ? (int)count : 0;
}

bool nvml_hides(const struct nvml *nvml, const char *bus_id)
{
    void *gpu;
    int result = nvml ? nvml->find(bus_id, &gpu) : NVML_SUCCESS;
    return result == NVML_NOT_FOUND || result == NVML_NO_PERMISSION;
}

static bool is_among(int pid, const int *pids, int count)
{
    for (int i = 0; i < count; i++)
        if (pids[i] == pid)
            return true;
    return false;
}

void nvml_other_processes(const struct nvml *nvml, const char *bus_id, const int *own,
                          int own_count, bool has_context, struct machine *machine)
{
    struct process processes[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    void *gpu;
    if (!nvml || !nvml->processes || nvml->find(bus_id, &gpu) != NVML_SUCCESS ||
        nvml->processes(gpu, &count, processes) != NVML_SUCCESS)
        return;
    bool lists_this_process = false;
    for (unsigned i = 0; i < count; i++)
        lists_this_process |= (int)processes[i].pid == getpid();
    for (unsigned i = 0; i < count && (lists_this_process || !has_context); i++) {
        if (is_among((int)processes[i].pid, own, own_count))
            continue;
        if (machine->other_processes++ == 0)
            machine->other_pid = (int)processes[i].pid;
        machine->other_bytes += processes[i].bytes == ULLONG_MAX ? 0 : processes[i].bytes;
    }
}

static bool answered(struct health *health, int result)
{
    health->is_lost |= result == NVML_GPU_IS_LOST;
    return result == NVML_SUCCESS;
}

static int count_nvlinks(const struct nvml *nvml, void *gpu, struct health *health)
{
    int active = 0, known = 0;
    for (unsigned link = 0; nvml->nvlink_state && link < MOST_NVLINKS; link++) {
        int state = 0;
        if (answered(health, nvml->nvlink_state(gpu, link, &state))) {
            known++;
            active += state == 1;
        }
    }
    return known > 0 ? active : NONE;
}

struct health nvml_health(const struct nvml *nvml, const char *bus_id)
{
    struct health health = {false, false, NONE, NONE, NONE, NONE, NONE, NONE};
    void *gpu;
    if (!nvml || !answered(&health, nvml->find(bus_id, &gpu))) {
        health.is_read = health.is_lost;
        return health;
    }
    health.is_read = true;
    unsigned long long number;
    unsigned rows[2], pending, failed, lanes;
    if (nvml->ecc_errors &&
        answered(&health, nvml->ecc_errors(gpu, ECC_UNCORRECTED, SINCE_DRIVER_LOAD, &number)))
        health.uncorrected_errors = (int64_t)number;
    if (nvml->remapped_rows &&
        answered(&health, nvml->remapped_rows(gpu, &rows[0], &rows[1], &pending, &failed))) {
        health.remap_pending = pending != 0;
        health.remap_failed = failed != 0;
    }
    if (nvml->lanes && answered(&health, nvml->lanes(gpu, &lanes)) && lanes > 0)
        health.lanes = (int)lanes;
    if (nvml->most_lanes && answered(&health, nvml->most_lanes(gpu, &lanes)))
        health.most_lanes = (int)lanes;
    if (nvml->clock_reasons && answered(&health, nvml->clock_reasons(gpu, &number)))
        health.clock_reasons = number;
    health.nvlinks = count_nvlinks(nvml, gpu, &health);
    return health;
}

static void *watch(void *argument)
{
    struct nvml *nvml = argument;
    struct timespec next;
    do {
        unsigned long long reasons;
        if (nvml->clock_reasons(nvml->watched, &reasons) == NVML_SUCCESS)
            nvml->reasons_seen |= reasons;
        if (clock_gettime(CLOCK_REALTIME, &next) != 0)
            break;
        next.tv_sec += SAMPLE_EVERY_SECONDS;
    } while (sem_timedwait(&nvml->stop, &next) != 0);
    return NULL;
}

void nvml_watch_clocks(struct nvml *nvml, const char *bus_id)
{
    if (nvml && nvml->clock_reasons && nvml->find(bus_id, &nvml->watched) == NVML_SUCCESS)
        nvml->is_watching = sem_init(&nvml->stop, 0, 0) == 0 &&
                            pthread_create(&nvml->watcher, NULL, watch, nvml) == 0;
}

uint64_t nvml_collect_clock_reasons(struct nvml *nvml)
{
    if (!nvml || !nvml->is_watching)
        return 0;
    if (sem_post(&nvml->stop) != 0 || pthread_join(nvml->watcher, NULL) != 0 ||
        sem_destroy(&nvml->stop) != 0)
        abort(); // only if they are misused
    nvml->is_watching = false;
    return nvml->reasons_seen;
}
