// The rules of Synapse that the simulator enforces.
#include "gaudi/tests/harness.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void counts_its_modules(void)
{
    uint32_t count = 99, modules[8];
    EQUAL(synDeviceGetCount(&count), synUninitialized);
    OK(synInitialize());
    OK(synDeviceGetCount(&count));
    EQUAL(count, scenario->expected[0]);
    EQUAL(synDeviceAcquireByModuleId(&device, count), synNoDeviceFound);
    uint32_t room = 1;
    EQUAL(synDeviceGetModuleIDs(modules, &room), count > 1 ? synInvalidArgument : synSuccess);
    room = SIM_LENGTH(modules);
    OK(synDeviceGetModuleIDs(modules, &room));
    EQUAL(room, count);
    OK(synDestroy());
    EQUAL(synDeviceGetCount(&count), synUninitialized);
}

static void one_device_for_a_process(void)
{
    char name[64];
    OK(synInitialize());
    EQUAL(synDeviceGetName(name, sizeof name, 0), synFail);
    OK(synDeviceAcquireByModuleId(&device, 5));
    OK(synDeviceGetName(name, sizeof name, device));
    CHECK(strstr(name, "simulated"));
    EQUAL(synDeviceGetName(name, sizeof name, 5), synFail);
    uint32_t second;
    EQUAL(synDeviceAcquireByModuleId(&second, 6), synDeviceAlreadyAcquired);
    OK(synDeviceRelease(device));
    OK(synDeviceAcquireByModuleId(&second, 6));
}

static void one_process_for_a_device(void)
{
    OK(synInitialize());
    for (int holder = 0; holder < 2; holder++) {
        if (rank == holder)
            OK(synDeviceAcquireByModuleId(&device, 3));
        meet_ranks();
        if (rank != holder)
            EQUAL(synDeviceAcquireByModuleId(&device, 3), synNoDeviceFound);
        meet_ranks();
        if (rank == holder)
            OK(synDeviceRelease(device));
        meet_ranks();
    }
}

static void a_forked_child_is_refused(void)
{
    open_gaudi();
    pid_t child = fork();
    if (child == 0) {
        hcclUniqueId id;
        EQUAL(synInitialize(), synFail);
        EQUAL(synStreamQuery(stream), synFail);
        CHECK(strstr(synGetLastErrorMessage(), "forked"));
        EQUAL(hcclGetUniqueId(&id), hcclInvalidUsage);
        _exit(0);
    }
    int status = -1;
    EQUAL(waitpid(child, &status, 0), child);
    OK(status);
    OK(synStreamQuery(stream));
}

static void nothing_outlives_the_device(void)
{
    open_gaudi();
    EQUAL(synDestroy(), synFail);
    EQUAL(synDeviceRelease(device), synFail);
    OK(synStreamDestroy(stream));
    EQUAL(synStreamQuery(stream), synInvalidArgument);
    OK(synDeviceRelease(device));
    OK(synDestroy());
}

static void the_host_touches_device_memory(void)
{
    open_gaudi();
    *(volatile char *)device_buffer(64) = 1;
}

static void copies_are_checked(void)
{
    open_gaudi();
    char own[64] = "hello";
    uint64_t unmapped = (uintptr_t)own, mapped = (uintptr_t)mapped_buffer(64);
    uint64_t buffer = (uintptr_t)device_buffer(32);
    EQUAL(synMemCopyAsync(stream, unmapped, 8, buffer, HOST_TO_DRAM), synMappingNotFound);
    EQUAL(synMemCopyAsync(stream, buffer, 8, unmapped, DRAM_TO_HOST), synMappingNotFound);
    EQUAL(synMemCopyAsync(stream, buffer, 8, mapped, HOST_TO_DRAM), synMappingNotFound);
    EQUAL(synMemCopyAsync(stream, mapped, 33, buffer, HOST_TO_DRAM), synInvalidArgument);
    EQUAL(synMemCopyAsync(NULL, mapped, 8, buffer, HOST_TO_DRAM), synInvalidArgument);
    EQUAL(synMemCopyAsyncMultiple(stream, (uint64_t[]){mapped, unmapped}, (uint64_t[]){8, 8},
                                  (uint64_t[]){buffer, buffer + 8}, HOST_TO_DRAM, 2),
          synMappingNotFound);
    upload(pointer_to(buffer), own, 6);
    download(own + 8, pointer_to(buffer + 1), 5);
    OK(strcmp(own + 8, "ello"));
}

static void memory_runs_out(void)
{
    open_gaudi();
    uint64_t unused, total, address;
    device_buffer(3 * SIM_MIB);
    OK(synDeviceGetMemoryInfo(device, &unused, &total));
    EQUAL(unused, SIM_MIB);
    EQUAL(total, 4 * SIM_MIB);
    EQUAL(synDeviceMalloc(device, SIM_MIB + 1, 0, 0, &address), synOutOfDeviceMemory);
    void *all = mapped_buffer(32 * SIM_MIB), *more;
    EQUAL(synHostMalloc(device, 1, 0, &more), synOutOfHostMemory);
    OK(synHostFree(device, all, 0));
    EQUAL(synHostFree(device, all, 0), synMappingNotFound);
    OK(synHostMalloc(device, 1, 0, &more));
}

static void *recorded(uint32_t flags)
{
    void *event = NULL;
    OK(synEventCreate(&event, device, flags));
    OK(synEventRecord(event, stream));
    return event;
}

static void queue_copy(uint64_t bytes)
{
    OK(synMemCopyAsync(stream, (uintptr_t)mapped_buffer(bytes), bytes,
                       (uintptr_t)device_buffer(bytes), HOST_TO_DRAM));
}

static void events_tell_time_only_if_asked_to(void)
{
    open_gaudi();
    void *start = recorded(EVENT_COLLECT_TIME), *unused = NULL;
    queue_copy(100000);
    void *end = recorded(EVENT_COLLECT_TIME), *plain = recorded(0);
    OK(synEventCreate(&unused, device, EVENT_COLLECT_TIME));
    OK(synStreamSynchronize(stream));
    uint64_t nanoseconds = 0;
    EQUAL(synEventElapsedTime(&nanoseconds, start, plain), synInvalidArgument);
    EQUAL(synEventElapsedTime(&nanoseconds, start, unused), synObjectNotInitialized);
    OK(synEventElapsedTime(&nanoseconds, start, end));
    EQUAL(nanoseconds, 2002000);
}

static void stuck_work_is_busy(void)
{
    open_gaudi();
    void *start = recorded(EVENT_COLLECT_TIME);
    queue_copy(8);
    void *end = recorded(EVENT_COLLECT_TIME);
    pause_ms(20);
    uint64_t nanoseconds;
    EQUAL(synStreamQuery(stream), synBusy);
    EQUAL(synEventQuery(end), synBusy);
    EQUAL(synEventElapsedTime(&nanoseconds, start, end), synBusy);
    EQUAL(synStreamDestroy(stream), synBusy);
}

static void a_device_error_sticks(void)
{
    open_gaudi();
    queue_copy(8);
    hcclUniqueId id;
    EQUAL(synStreamSynchronize(stream), synDeviceReset);
    EQUAL(synStreamQuery(stream), synDeviceReset);
    EQUAL(hcclGetUniqueId(&id), hcclUnhandledSynapseError);
}

static const struct scenario scenarios[] = {
    {"no modules by default", counts_its_modules, .environment = "DDPSIM_GAUDIS="},
    {"the list of visible modules is the caller's business", counts_its_modules,
     .environment = "DDPSIM_GAUDIS=4 HABANA_VISIBLE_MODULES=2,3", .expected = {4}},
    {"one device for a process", one_device_for_a_process, .ranks = 1},
    {"one process for a device", one_process_for_a_device, .ranks = 2},
    {"a forked child is refused", a_forked_child_is_refused, .ranks = 1},
    {"nothing outlives the device", nothing_outlives_the_device, .ranks = 1},
    {"the host touches device memory", the_host_touches_device_memory, .signal = SIGSEGV},
    {"copies are checked", copies_are_checked, .ranks = 1},
    {"memory runs out", memory_runs_out, .environment = "DDPSIM_MEMORY_MIB=4"},
    {"events tell time only if asked to", events_tell_time_only_if_asked_to, .ranks = 1},
    {"stuck work is busy", stuck_work_is_busy, .fault = "stall:in=synMemCopyAsync"},
    {"a device error sticks", a_device_error_sticks,
     .fault = "device-error:in=synMemCopyAsync,code=17"},
};

const struct suite synapse_suite = {"synapse", scenarios, SIM_LENGTH(scenarios)};
