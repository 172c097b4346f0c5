#include "gaudi/tests/harness.h"

#include <string.h>

uint32_t device;
void *stream;

void set_vendor_environment(void)
{
    set_number("DDPSIM_GAUDIS", 8);
}

void open_gaudi(void)
{
    OK(synInitialize());
    OK(synDeviceAcquireByModuleId(&device, (uint32_t)rank));
    OK(synStreamCreateGeneric(&stream, device, 0));
}

hcclUniqueId shared_id(void)
{
    hcclUniqueId id = {{0}, 0};
    if (rank == 0)
        OK(hcclGetUniqueId(&id));
    share_bytes_of(0, &id, sizeof id);
    return id;
}

void *open_world(void)
{
    open_gaudi();
    void *comm = NULL;
    OK(hcclCommInitRank(&comm, rank_count(), shared_id(), rank));
    return comm;
}

void *device_buffer(size_t bytes)
{
    uint64_t address = 0;
    OK(synDeviceMalloc(device, bytes, 0, 0, &address));
    return pointer_to(address);
}

void *mapped_buffer(size_t bytes)
{
    void *buffer = NULL;
    OK(synHostMalloc(device, bytes, 0, &buffer));
    return buffer;
}

void upload(void *target, const void *source, size_t bytes)
{
    void *mapped = mapped_buffer(bytes);
    memcpy(mapped, source, bytes);
    OK(synMemCopyAsync(stream, (uintptr_t)mapped, bytes, (uintptr_t)target, HOST_TO_DRAM));
    OK(synStreamSynchronize(stream));
    OK(synHostFree(device, mapped, 0));
}

void download(void *target, const void *source, size_t bytes)
{
    void *mapped = mapped_buffer(bytes);
    OK(synMemCopyAsync(stream, (uintptr_t)source, bytes, (uintptr_t)mapped, DRAM_TO_HOST));
    OK(synStreamSynchronize(stream));
    memcpy(target, mapped, bytes);
    OK(synHostFree(device, mapped, 0));
}
