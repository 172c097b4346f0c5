#include "cuda/inventory.h"

#include "core/support.h"

#include <ctype.h>
#include <driver_types.h>
#include <stdlib.h>
#include <string.h>

enum { NO_GPU = -1, UUID_TEXT_SIZE = 41 };

static struct sim_inventory inventory;

static struct sim_gpu make_gpu(int physical_index, const char *mig_name)
{
    struct sim_gpu gpu = {.physical_index = physical_index, .is_mig_slice = *mig_name != '\0'};
    gpu.pci_bus = 0x1a + 3 * physical_index;
    sim_format(gpu.bus_id, sizeof gpu.bus_id, "0000:%02X:00.0", (unsigned)gpu.pci_bus);
    uint64_t state = sim_hash((uint64_t)physical_index << 32, sim_settings()->hostname);
    for (int i = 0; i < SIM_UUID_BYTES; i++) {
        state = sim_hash(state, mig_name);
        gpu.uuid[i] = (unsigned char)(state >> 56);
    }
    return gpu;
}

static void spell_uuid(int physical_index, char text[UUID_TEXT_SIZE])
{
    struct sim_gpu gpu = make_gpu(physical_index, "");
    sim_format(text, UUID_TEXT_SIZE, "GPU");
    for (int i = 0; i < SIM_UUID_BYTES; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        size_t length = strlen(text);
        sim_format(text + length, UUID_TEXT_SIZE - length, "%s%02x", starts_group ? "-" : "",
                   gpu.uuid[i]);
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

// A prefix that fits several GPUs names none.
static int find_by_uuid(const char *prefix, size_t length)
{
    int found = NO_GPU;
    for (int index = 0; index < sim_settings()->gpus; index++) {
        char uuid[UUID_TEXT_SIZE];
        spell_uuid(index, uuid);
        if (strncmp(uuid, prefix, length) != 0)
            continue;
        if (found != NO_GPU)
            return NO_GPU;
        found = index;
    }
    return found;
}

static int find_entry(const char *entry)
{
    if (starts_with(entry, "GPU-"))
        return find_by_uuid(entry, strlen(entry));
    if (starts_with(entry, "MIG-GPU-")) {
        const char *parent = entry + strlen("MIG-");
        return find_by_uuid(parent, strcspn(parent, "/"));
    }
    if (starts_with(entry, "MIG-"))
        return 0;
    if (!isdigit((unsigned char)*entry))
        return NO_GPU;
    unsigned long index = strtoul(entry, NULL, 10);
    return index < (unsigned long)sim_settings()->gpus ? (int)index : NO_GPU;
}

// False where the list ends.
static bool add_entry(const char *entry)
{
    int index = find_entry(entry);
    if (index == NO_GPU)
        return false;
    for (int i = 0; i < inventory.count; i++) {
        if (inventory.gpus[i].physical_index == index) {
            inventory.error = cudaErrorInvalidDevice;
            return false;
        }
    }
    bool is_mig_slice = starts_with(entry, "MIG-");
    inventory.gpus[inventory.count++] = make_gpu(index, is_mig_slice ? entry : "");
    return !is_mig_slice;
}

static void apply_mask(const char *mask)
{
    size_t size = strlen(mask) + 1;
    char *copy = memcpy(sim_allocate(size), mask, size);
    for (char *rest = copy; rest;) {
        const char *entry = strsep(&rest, ",");
        if (!add_entry(entry + strspn(entry, " ")))
            break;
    }
    free(copy);
}

static void take_inventory(void)
{
    const struct sim_settings *settings = sim_settings();
    if (settings->init_error || settings->gpus == 0) {
        inventory.error = settings->init_error ? settings->init_error : cudaErrorInsufficientDriver;
        return;
    }
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    if (mask)
        apply_mask(mask);
    else
        for (int index = 0; index < settings->gpus; index++)
            inventory.gpus[inventory.count++] = make_gpu(index, "");
    if (inventory.count == 0)
        inventory.error = cudaErrorNoDevice;
}

const struct sim_inventory *sim_inventory(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, take_inventory), "pthread_once");
    return &inventory;
}
