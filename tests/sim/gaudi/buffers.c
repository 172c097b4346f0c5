// Device memory, mapped host memory, and copies between them.
#include "core/functions.h"
#include "core/memory.h"
#include "core/work.h"
#include "gaudi/state.h"

#include <stdlib.h>
#include <string.h>

// Far less than a real host maps, so that staging which grows with the buffers fails.
static const uint64_t MOST_MAPPED_BYTES = 32 * SIM_MIB;

static struct mapping {
    struct mapping *next;
    void *buffer;
    uint64_t bytes;
} * mappings;
static uint64_t mapped_bytes;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

synStatus synDeviceGetMemoryInfo(uint32_t device, uint64_t *unused, uint64_t *total)
{
    synStatus status = synapse_enter_device(__func__, device);
    if (status || !unused || !total)
        return status ? status : synInvalidArgument;
    *unused = sim_memory_available(OWN_DEVICE);
    *total = sim_settings()->memory_bytes;
    return synSuccess;
}

synStatus synDeviceMalloc(uint32_t device, uint64_t bytes, uint64_t hint, uint32_t flags,
                          uint64_t *address)
{
    (void)hint;
    synStatus status = synapse_enter_device(__func__, device);
    if (status || bytes == 0 || flags || !address)
        return status ? status : synInvalidArgument;
    void *buffer = sim_memory_allocate(OWN_DEVICE, bytes);
    if (!buffer)
        return synOutOfDeviceMemory;
    device_count_objects(1);
    *address = (uintptr_t)buffer;
    return synSuccess;
}

synStatus synDeviceFree(uint32_t device, uint64_t address, uint32_t flags)
{
    synStatus status = synapse_enter_device(__func__, device);
    if (status)
        return status;
    void *buffer = pointer_to(address);
    if (flags || sim_memory_owner(buffer) != OWN_DEVICE || !sim_memory_free(buffer))
        return synapse_fail(synInvalidArgument, __func__, "not a buffer of the device");
    device_count_objects(-1);
    return synSuccess;
}

synStatus synHostMalloc(uint32_t device, uint64_t bytes, uint32_t flags, void **buffer)
{
    synStatus status = synapse_enter_device(__func__, device);
    if (status || bytes == 0 || flags || !buffer)
        return status ? status : synInvalidArgument;
    sim_lock(&mutex);
    *buffer =
        bytes <= MOST_MAPPED_BYTES - mapped_bytes ? sim_memory_allocate(SIM_PINNED, bytes) : NULL;
    if (*buffer) {
        struct mapping *mapping = sim_allocate(sizeof *mapping);
        *mapping = (struct mapping){mappings, *buffer, bytes};
        mappings = mapping;
        mapped_bytes += bytes;
        device_count_objects(1);
    }
    sim_unlock(&mutex);
    return *buffer ? synSuccess : synapse_fail(synOutOfHostMemory, __func__, "over 32 MiB in all");
}

synStatus synHostFree(uint32_t device, const void *buffer, uint32_t flags)
{
    synStatus status = synapse_enter_device(__func__, device);
    if (status || flags)
        return status ? status : synInvalidArgument;
    status = synMappingNotFound;
    sim_lock(&mutex);
    for (struct mapping **link = &mappings; *link; link = &(*link)->next) {
        struct mapping *mapping = *link;
        if (mapping->buffer != buffer || !sim_memory_free(mapping->buffer))
            continue;
        *link = mapping->next;
        mapped_bytes -= mapping->bytes;
        device_count_objects(-1);
        free(mapping);
        status = synSuccess;
        break;
    }
    sim_unlock(&mutex);
    return status;
}

struct copy {
    uint64_t from, bytes, to;
};

struct copies {
    struct sim_work work;
    synDmaDir direction;
    uint64_t count;
    struct copy list[];
};

// Each is NULL unless the range lies inside one allocation of the right kind.
static const void *source_of(const struct copy *copy, synDmaDir direction)
{
    return sim_memory_view(direction == HOST_TO_DRAM ? SIM_PINNED : OWN_DEVICE,
                           pointer_to(copy->from), copy->bytes);
}

static void *target_of(const struct copy *copy, synDmaDir direction)
{
    return sim_memory_view(direction == DRAM_TO_HOST ? SIM_PINNED : OWN_DEVICE,
                           pointer_to(copy->to), copy->bytes);
}

// The host's side is read only now, so a caller that reuses it early sends the wrong bytes.
static bool perform_copies(struct sim_work *work)
{
    const struct copies *copies = (struct copies *)work;
    for (uint64_t i = 0; i < copies->count; i++) {
        const void *source = source_of(&copies->list[i], copies->direction);
        void *target = target_of(&copies->list[i], copies->direction);
        if (!source || !target)
            return false;
        memmove(target, source, copies->list[i].bytes);
    }
    return true;
}

static synStatus check_copy(const char *function, const struct copy *copy, synDmaDir direction)
{
    bool has_source = source_of(copy, direction), has_target = target_of(copy, direction);
    if ((direction == HOST_TO_DRAM && !has_source) || (direction == DRAM_TO_HOST && !has_target))
        return synapse_fail(synMappingNotFound, function, "the host's memory is not mapped");
    if (!has_source || !has_target)
        return synapse_fail(synInvalidArgument, function, "not inside one buffer of the device");
    return synSuccess;
}

static synStatus queue_copies(const char *function, void *handle, const uint64_t *from,
                              const uint64_t *bytes, const uint64_t *to, synDmaDir direction,
                              uint64_t count)
{
    struct sim_stream *stream = NULL;
    synStatus status = synapse_usable(function);
    if (!status)
        status = synapse_find_stream(function, handle, &stream);
    if (status || !from || !bytes || !to || (unsigned)direction > DRAM_TO_DRAM)
        return status ? status : synInvalidArgument;

    size_t size = sizeof(struct copies) + count * sizeof(struct copy);
    struct copies *copies = sim_allocate(size);
    uint64_t total = 0;
    for (uint64_t i = 0; i < count && !status; total += bytes[i++]) {
        copies->list[i] = (struct copy){from[i], bytes[i], to[i]};
        status = check_copy(function, &copies->list[i], direction);
    }
    if (!status) {
        copies->work = sim_work_for(function, total, stream);
        status = synapse_injected(function, copies->work.effects.code[SIM_ERROR]);
    }
    if (!status)
        status = synapse_device_status(function);
    if (status) {
        free(copies);
        return status;
    }
    copies->work.perform = perform_copies;
    copies->direction = direction;
    copies->count = count;
    // Every byte of every test is staged by lists of copies, which therefore stay quick.
    if (sim_function_named(function)->role == SIM_ROLE_OUTPUT && direction != DRAM_TO_DRAM) {
        copies->work.output = target_of(copies->list, direction);
        sim_work_over_pcie(&copies->work);
    }
    sim_work_submit(&copies->work, size);
    return synSuccess;
}

synStatus synMemCopyAsync(void *stream, uint64_t from, uint64_t bytes, uint64_t to,
                          synDmaDir direction)
{
    return queue_copies(__func__, stream, &from, &bytes, &to, direction, 1);
}

synStatus synMemCopyAsyncMultiple(void *stream, const uint64_t *from, const uint64_t *bytes,
                                  const uint64_t *to, synDmaDir direction, uint64_t copies)
{
    return queue_copies(__func__, stream, from, bytes, to, direction, copies);
}
