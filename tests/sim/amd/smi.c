// AMD SMI's entry points, with the structs of ROCm 7.0. Its header comes only with it.
#include "amd/inventory.h"
#include "core/support.h"
#include "nvml/state.h"

#include <string.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 2, API_FAILED = 7, DRIVER_NOT_LOADED = 34 };
enum { BLOCK_UMC = 0x1, BLOCK_XGMI_WAFL = 0x80, CLOCK_MEMORY = 4, SENSOR_EDGE = 0 };
enum { STRING = 256, LINKS = 8, LINK_DOWN = 0, LINK_UP = 1, LINK_DISABLED = 2, OLD_ERRORS = 5000 };

struct version {
    uint32_t major, minor, release;
    const char *build;
};

struct board_info {
    char model_number[STRING], product_serial[STRING], fru_id[STRING], product_name[STRING],
        manufacturer_name[STRING];
    uint64_t reserved[64];
};

struct vbios_info {
    char name[STRING], build_date[STRING], part_number[STRING], version[STRING];
    uint64_t reserved[68];
};

struct error_count {
    uint64_t correctable, uncorrectable, deferred, reserved[5];
};

struct pcie_info {
    uint16_t max_width;
    uint32_t max_speed, interface_version, slot_type, max_interface_version;
    uint64_t static_reserved[9];
    uint16_t width;
    uint32_t speed, bandwidth;
    uint64_t replay_count, other_counts[5], reserved[12 + 32];
};

struct link_status {
    uint32_t total_links, status[LINKS];
    uint64_t reserved[7];
};

struct clock_info {
    uint32_t clk, min_clk, max_clk, flags, reserved[4];
};

struct power_cap_info {
    uint64_t power_cap, default_power_cap, rest[6];
};

// Each GPU is its own socket.
static struct gpu {
    atomic_uint samples;
} gpus[SIM_MAX_DEVICES];

static uint32_t get(const struct gpu *gpu, enum property property)
{
    return (uint32_t)gpu_property((int)(gpu - gpus), gpu->samples, property);
}

static int outcome(const struct gpu *gpu)
{
    return (int)get(gpu, PROPERTY_ERROR);
}

int amdsmi_init(uint64_t flags)
{
    return flags != 2 || sim_settings()->amd_gpus == 0 ? DRIVER_NOT_LOADED
                                                       : (int)get(gpus, PROPERTY_INIT_ERROR);
}

int amdsmi_get_lib_version(struct version *version)
{
    *version = (struct version){26, 0, 0, "simulated"};
    return SUCCESS;
}

int amdsmi_get_socket_handles(uint32_t *count, struct gpu **sockets)
{
    *count = (uint32_t)sim_min(*count, (uint64_t)sim_settings()->amd_gpus);
    for (uint32_t i = 0; i < *count; i++)
        sockets[i] = &gpus[i];
    return SUCCESS;
}

int amdsmi_get_processor_handles(struct gpu *socket, uint32_t *count, struct gpu **processors)
{
    *count = 1;
    *processors = socket;
    return SUCCESS;
}

int amdsmi_get_processor_handle_from_bdf(uint64_t bdf, struct gpu **gpu)
{
    for (int i = 0; i < sim_settings()->amd_gpus; i++) {
        if (bdf == (uint64_t)amd_gpu_at(i).pci_bus << 8) {
            *gpu = &gpus[i];
            return SUCCESS;
        }
    }
    return API_FAILED;
}

// An MI300X, or the graphics of a Ryzen.
int amdsmi_get_gpu_id(struct gpu *gpu, uint16_t *id)
{
    char architecture[ARCHITECTURE_SIZE];
    amd_architecture((int)(gpu - gpus), architecture);
    *id = strncmp(architecture, "gfx9", strlen("gfx9")) == 0 ? 0x74a1 : 0x164e;
    return SUCCESS;
}

int amdsmi_get_gpu_board_info(struct gpu *gpu, struct board_info *info)
{
    *info = (struct board_info){"simulated-part", "", "N/A", "simulated AMD GPU", "N/A"};
    sim_format(info->product_serial, STRING, "simulated-%d", (int)(gpu - gpus));
    return outcome(gpu);
}

int amdsmi_get_gpu_vbios_info(struct gpu *gpu, struct vbios_info *info)
{
    *info = (struct vbios_info){"name", "date", "part", "simulated-vbios"};
    return outcome(gpu);
}

// Corrected errors and old ones are plentiful, so that reading the wrong counter shows.
int amdsmi_get_gpu_ecc_count(struct gpu *gpu, uint64_t block, struct error_count *count)
{
    gpu->samples += block == BLOCK_UMC;
    *count = (struct error_count){OLD_ERRORS};
    if (block == BLOCK_UMC)
        count->uncorrectable = get(gpu, PROPERTY_ECC);
    if (block == BLOCK_XGMI_WAFL)
        count->correctable += get(gpu, PROPERTY_NVLINK_ERRORS);
    return outcome(gpu);
}

// Like the real one, it adds to what is there, and succeeds even where nothing can be counted.
int amdsmi_get_gpu_total_ecc_count(struct gpu *gpu, struct error_count *count)
{
    count->uncorrectable += outcome(gpu) ? 0 : get(gpu, PROPERTY_ECC);
    return SUCCESS;
}

int amdsmi_get_pcie_info(struct gpu *gpu, struct pcie_info *info)
{
    *info = (struct pcie_info){.max_width = (uint16_t)get(gpu, PROPERTY_MOST_LANES),
                               .width = (uint16_t)get(gpu, PROPERTY_LANES),
                               .replay_count = OLD_ERRORS + get(gpu, PROPERTY_PCIE_REPLAYS)};
    return outcome(gpu);
}

// The link to itself is disabled.
int amdsmi_get_gpu_xgmi_link_status(struct gpu *gpu, struct link_status *links)
{
    *links = (struct link_status){LINKS, {LINK_DISABLED}};
    for (uint32_t i = 1; i < LINKS; i++)
        links->status[i] = i <= get(gpu, PROPERTY_NVLINKS) ? LINK_UP : LINK_DOWN;
    return outcome(gpu);
}

int amdsmi_get_clock_info(struct gpu *gpu, int type, struct clock_info *info)
{
    bool is_memory = type == CLOCK_MEMORY;
    *info = (struct clock_info){
        .clk = get(gpu, is_memory ? PROPERTY_MEMORY_MHZ : PROPERTY_MHZ),
        .max_clk = get(gpu, is_memory ? PROPERTY_MOST_MEMORY_MHZ : PROPERTY_MOST_MHZ)};
    return outcome(gpu);
}

int amdsmi_get_power_cap_info(struct gpu *gpu, uint32_t sensor, struct power_cap_info *info)
{
    *info = (struct power_cap_info){UINT64_C(1000000) * get(gpu, PROPERTY_WATT_LIMIT),
                                    UINT64_C(1000000) * get(gpu, PROPERTY_DEFAULT_WATT_LIMIT)};
    return sensor ? NOT_SUPPORTED : outcome(gpu);
}

// An MI300 has no sensor at its edge.
int amdsmi_get_temp_metric(struct gpu *gpu, int sensor, int metric, int64_t *celsius)
{
    *celsius = get(gpu, PROPERTY_CELSIUS);
    return sensor == SENSOR_EDGE || metric ? NOT_SUPPORTED : outcome(gpu);
}
