// Where this rank may run, and how near that is to its device.
#include "doctor/probe/probe.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <hwloc.h>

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
