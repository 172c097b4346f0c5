#include "amd/inventory.h"

#include "core/support.h"

#include <hip/hip_runtime_api.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct sim_inventory inventory;

struct sim_gpu amd_gpu_at(int physical_index)
{
    struct sim_gpu gpu = {.physical_index = physical_index, .pci_bus = 0x05 + 3 * physical_index};
    sim_format(gpu.bus_id, sizeof gpu.bus_id, "0000:%02x:00.0", (unsigned)gpu.pci_bus);
    char text[SIM_UUID_BYTES + 1];
    sim_format(text, sizeof text, "%016" PRIx64,
               sim_hash(sim_hash(0, gpu.bus_id), sim_settings()->hostname));
    memcpy(gpu.uuid, text, sizeof gpu.uuid);
    return gpu;
}

void amd_architecture(int physical_index, char architecture[ARCHITECTURE_SIZE])
{
    const char *list = getenv("DDPSIM_AMD_ARCH");
    list = list && *list ? list : "gfx942";
    for (int i = 0; i < physical_index && strchr(list, ','); i++)
        list = strchr(list, ',') + 1;
    sim_format(architecture, ARCHITECTURE_SIZE, "%.*s", (int)strcspn(list, ","), list);
}

static bool is_named(const struct sim_gpu *gpu, int position, const char *entry, size_t length)
{
    char number[16], uuid[sizeof "GPU-" + SIM_UUID_BYTES];
    sim_format(number, sizeof number, "%d", position);
    sim_format(uuid, sizeof uuid, "GPU-%.16s", (const char *)gpu->uuid);
    const char *name = *entry == 'G' ? uuid : number;
    return strlen(name) == length && strncmp(name, entry, length) == 0;
}

// It picks among those that are visible so far, and ends at its first invalid entry.
static void apply_mask(const char *mask)
{
    struct sim_inventory before = inventory;
    bool is_taken[SIM_MAX_DEVICES] = {0};
    for (inventory.count = 0; *mask; mask += *mask == ',') {
        size_t length = strcspn(mask, ",");
        int at = 0;
        while (at < before.count && !is_named(&before.gpus[at], at, mask, length))
            at++;
        if (at == before.count)
            return;
        if (!is_taken[at])
            inventory.gpus[inventory.count++] = before.gpus[at];
        is_taken[at] = true;
        mask += length;
    }
}

static void take_inventory(void)
{
    for (; inventory.count < sim_settings()->amd_gpus; inventory.count++)
        inventory.gpus[inventory.count] = amd_gpu_at(inventory.count);
    const char *of_hip = getenv("HIP_VISIBLE_DEVICES");
    const char *masks[] = {getenv("ROCR_VISIBLE_DEVICES"),
                           of_hip ? of_hip : getenv("CUDA_VISIBLE_DEVICES")};
    for (size_t i = 0; i < SIM_LENGTH(masks); i++)
        if (masks[i])
            apply_mask(masks[i]);
    inventory.error = inventory.count ? sim_settings()->init_error : (int)hipErrorNoDevice;
}

const struct sim_inventory *sim_inventory(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, take_inventory), "pthread_once");
    return &inventory;
}
