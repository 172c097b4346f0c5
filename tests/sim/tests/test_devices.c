// Which devices a process finds.
#include "tests/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// expected: the error, then the driver's version.
static void cannot_start(void)
{
    int value = -1;
    EQUAL(cudaGetDeviceCount(&value), scenario->expected[0]);
    EQUAL(value, -1);
    EQUAL(cudaGetLastError(), scenario->expected[0]);
    EQUAL(cudaSetDevice(0), scenario->expected[0]);
    OK(cudaDriverGetVersion(&value));
    EQUAL(value, scenario->expected[1]);
    ncclComm_t comm = NULL;
    EQUAL(ncclCommInitRank(&comm, 1, (ncclUniqueId){{0}}, 0), ncclUnhandledCudaError);
}

// expected: the count, then the physical index of each device.
static void sees(void)
{
    static const char *const bus_ids[] = {"0000:1A:00.0", "0000:1D:00.0", "0000:20:00.0"};
    int count = 0;
    OK(cudaGetDeviceCount(&count));
    EQUAL(count, scenario->expected[0]);
    for (int device = 0; device < count; device++) {
        char bus_id[16];
        OK(cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, device));
        OK(strcmp(bus_id, bus_ids[scenario->expected[1 + device]]));
    }
    EQUAL(cudaSetDevice(count), cudaErrorInvalidDevice);
}

// From another process, which shows that the UUID is the same in every run.
static cudaUUID_t uuid_without_mask(int device)
{
    int ends[2];
    OK(pipe(ends));
    pid_t child = fork();
    CHECK(child >= 0);
    struct cudaDeviceProp properties;
    if (child == 0) {
        OK(cudaGetDeviceProperties(&properties, device));
        EQUAL(write(ends[1], &properties.uuid, sizeof properties.uuid), sizeof properties.uuid);
        _exit(EXIT_SUCCESS);
    }
    EQUAL(read(ends[0], &properties.uuid, sizeof properties.uuid), sizeof properties.uuid);
    EQUAL(waitpid(child, NULL, 0), child);
    return properties.uuid;
}

// expected: as for `sees`, then whether to name a MIG slice.
static void sees_by_uuid(void)
{
    bool slice = scenario->expected[2];
    cudaUUID_t uuid = uuid_without_mask(scenario->expected[1]);
    const unsigned char *bytes = (const unsigned char *)uuid.bytes;
    char mask[64];
    sim_format(mask, sizeof mask, "%sGPU-%02x%02x%02x%02x-%02x%s", slice ? "MIG-" : "", bytes[0],
               bytes[1], bytes[2], bytes[3], bytes[4], slice ? "/1/0" : "");
    OK(setenv("CUDA_VISIBLE_DEVICES", mask, 1));
    sees();
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    EQUAL(memcmp(properties.uuid.bytes, uuid.bytes, sizeof uuid.bytes) != 0, slice);
}

static void describes_itself(void)
{
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    CHECK(strstr(properties.name, "simulated"));
    EQUAL(properties.major, 8);
    int minor = 0;
    OK(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0));
    EQUAL(minor, 6);
    OK(strcmp(cudaGetErrorName(cudaErrorIllegalAddress), "cudaErrorIllegalAddress"));
}

static void *read_device(void *device)
{
    OK(cudaGetDevice(device));
    return NULL;
}

static void current_device_is_per_thread(void)
{
    OK(cudaSetDevice(1));
    int device = -1;
    pthread_t thread;
    OK(pthread_create(&thread, NULL, read_device, &device));
    OK(pthread_join(thread, NULL));
    EQUAL(device, 0);
    OK(cudaGetDevice(&device));
    EQUAL(device, 1);
}

#define MASK(text) .environment = "DDPSIM_GPUS=3 CUDA_VISIBLE_DEVICES=" text
#define OLD_DRIVER ((CUDART_VERSION / 1000 - 1) * 1000)

static const struct scenario scenarios[] = {
    {.run = cannot_start, .environment = "DDPSIM_GPUS=0", .expected = {35, 0}},
    {.run = cannot_start, .environment = "DDPSIM_INIT_ERROR=34", .expected = {34, 0}},
    {.run = cannot_start, .environment = "DDPSIM_INIT_ERROR=35", .expected = {35, OLD_DRIVER}},
    {.run = cannot_start,
     .environment = "DDPSIM_INIT_ERROR=802",
     .expected = {802, CUDART_VERSION}},
    {.run = cannot_start, MASK(""), .expected = {100, CUDART_VERSION}},
    {.run = cannot_start, MASK("-1,0"), .expected = {100, CUDART_VERSION}},
    {.run = cannot_start, MASK("GPU-"), .expected = {100, CUDART_VERSION}},
    {.run = cannot_start, MASK("1,0,1"), .expected = {101, CUDART_VERSION}},
    {.run = sees, .environment = "DDPSIM_GPUS=3", .expected = {3, 0, 1, 2}},
    {.run = sees, MASK("2,0"), .expected = {2, 2, 0}},
    {.run = sees, MASK("1,3,0"), .expected = {1, 1}},
    {.run = sees, MASK("2,junk,0"), .expected = {1, 2}},
    {.run = sees, MASK("MIG-1234,MIG-5678"), .expected = {1, 0}},
    {"UUID prefix", sees_by_uuid, .environment = "DDPSIM_GPUS=3", .expected = {1, 2, false}},
    {"MIG slice of a GPU", sees_by_uuid, .environment = "DDPSIM_GPUS=3", .expected = {1, 2, true}},
    {.run = describes_itself, .environment = "DDPSIM_CAPABILITY=86"},
    {"the current device is per thread", current_device_is_per_thread, MASK("0,1")},
    {.run = open_device, .environment = "DDPSIM_GPUS=many", .signal = SIGABRT},
    {.run = open_device, .environment = "DDPSIM_INTRA_GB_S=0", .signal = SIGABRT},
};
const struct suite devices_suite = {"devices", scenarios, SIM_LENGTH(scenarios)};
