#include "doctor/probe/probe.h"

#include "base/descriptors.h"
#include "base/hash.h"
#include "base/sysfile.h"

#include <dirent.h>
#include <hwloc.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void probe_shm(struct machine *machine)
{
    struct statvfs shm;
    if (access("/dev/shm", W_OK) != 0) {
        machine->shm = SHM_UNUSABLE;
    } else if (statvfs("/dev/shm", &shm) == 0) {
        // A tmpfs without a limit reports no blocks.
        machine->shm = SHM_USABLE;
        machine->shm_bytes = shm.f_blocks ? (uint64_t)shm.f_blocks * shm.f_frsize : UINT64_MAX;
        machine->shm_free_bytes = shm.f_blocks ? (uint64_t)shm.f_bavail * shm.f_frsize : UINT64_MAX;
    }
}

// The kernel waives the limit for this capability, unless it is only that of a user namespace.
static bool may_lock_any_memory(void)
{
    char capabilities[NAME_BYTES], users[64];
    return sysfile_line("/proc/self/status", "CapEff:", capabilities, sizeof capabilities) &&
           (strtoull(capabilities, NULL, 16) >> CAP_IPC_LOCK & 1) &&
           (!sysfile_line("/proc/self/uid_map", "", users, sizeof users) ||
            strstr(users, "4294967295"));
}

static void probe_memlock(struct machine *machine)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return;
    bool is_free = limit.rlim_cur == RLIM_INFINITY || may_lock_any_memory();
    machine->memlock = is_free ? LIMIT_NONE : LIMIT_FINITE;
    machine->memlock_bytes = limit.rlim_cur;
}

void probe_host(struct machine *machine)
{
    struct stat network;
    if (sysfile_line("/proc/sys/kernel/random/boot_id", "", machine->boot_id,
                     sizeof machine->boot_id) &&
        stat("/proc/self/ns/net", &network) == 0)
        machine->network_stack = hash_string(network.st_ino, machine->boot_id) | 1;
    char model[SENTENCE_BYTES];
    if (sysfile_line("/proc/cpuinfo", "model name", model, sizeof model))
        PUT(machine->cpu_model, "%s", model + strspn(model, " \t:"));
    probe_shm(machine);
    probe_memlock(machine);
    machine->file_limit = descriptors_limit();
    machine->open_files = descriptors_open();
}

// A vendor also makes bridges, switches and audio functions, which do not count.
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };

static const char DEVICES[] = "/sys/bus/pci/devices";

static uint64_t attribute(const char *device, const char *name)
{
    char path[PATH_MAX];
    PUT(path, "%s/%s/%s", DEVICES, device, name);
    uint64_t value;
    return sysfile_number(path, "", &value) ? value : 0;
}

int pci_accelerator_count(unsigned vendor)
{
    DIR *folder = opendir(DEVICES);
    if (!folder)
        return 0;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (attribute(entry->d_name, "vendor") != vendor)
            continue;
        uint64_t kind = attribute(entry->d_name, "class") >> 16;
        count += kind == CLASS_DISPLAY || kind == CLASS_ACCELERATOR;
    }
    (void)closedir(folder);
    return count;
}

// Where this rank may run, and how near that is to its device.
static bool load(hwloc_topology_t topology, bool with_pci)
{
    // That component would move this thread over every CPU. It is absent on other processors.
    (void)hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    enum hwloc_type_filter_e pci =
        with_pci ? HWLOC_TYPE_FILTER_KEEP_ALL : HWLOC_TYPE_FILTER_KEEP_NONE;
    return hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) == 0 &&
           hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE) == 0 &&
           hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, pci) == 0 &&
           hwloc_topology_load(topology) == 0;
}

static void describe(hwloc_topology_t topology, hwloc_const_cpuset_t bound, const char *bus_id,
                     struct affinity *affinity)
{
    affinity->cpus = hwloc_bitmap_weight(bound);
    affinity->permitted_cpus = hwloc_bitmap_weight(hwloc_topology_get_allowed_cpuset(topology));
    affinity->online_cpus = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    (void)hwloc_bitmap_list_snprintf(affinity->list, sizeof affinity->list, bound); // may be cut
    for (int cpu = -1; (cpu = hwloc_bitmap_next(bound, cpu)) >= 0;)
        affinity->mask_hash = hash_number(affinity->mask_hash, (uint64_t)cpu);
    hwloc_obj_t home = hwloc_get_obj_covering_cpuset(topology, bound);
    affinity->is_one_core = home && (home->type == HWLOC_OBJ_CORE || home->type == HWLOC_OBJ_PU);

    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, bus_id);
    hwloc_obj_t near = device ? hwloc_get_non_io_ancestor_obj(topology, device) : NULL;
    if (!near || hwloc_bitmap_iszero(near->cpuset))
        return;
    affinity->is_far = !hwloc_bitmap_intersects(near->cpuset, bound);
    affinity->device_numa_node = hwloc_bitmap_first(near->nodeset);
    (void)hwloc_bitmap_list_snprintf(affinity->near, sizeof affinity->near, near->cpuset);
}

void probe_affinity(const char *bus_id, struct affinity *affinity)
{
    // MPI may have brought another major version into the process, with other structures.
    hwloc_topology_t topology;
    if (hwloc_get_api_version() >> 16 != HWLOC_API_VERSION >> 16 ||
        hwloc_topology_init(&topology) != 0)
        return;
    hwloc_cpuset_t bound = alloc_checked(hwloc_bitmap_alloc());
    // A topology from a file is another machine's, where no binding can be read.
    if (load(topology, *bus_id) && hwloc_topology_is_thissystem(topology) &&
        hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_THREAD) == 0)
        describe(topology, bound, bus_id, affinity);
    hwloc_bitmap_free(bound);
    hwloc_topology_destroy(topology);
}
