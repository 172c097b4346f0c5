// Where a rank may run, and where its device and its NICs sit.
#include "doctor/probe/probe.h"

#include "base/hash.h"
#include "base/sysfile.h"

#include <endian.h>
#include <hwloc.h>
#include <linux/pci_regs.h>

static bool load(hwloc_topology_t topology, bool with_pci)
{
    // That component would move this thread over every CPU. It is absent on other processors.
    (void)hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    enum hwloc_type_filter_e pci =
        with_pci ? HWLOC_TYPE_FILTER_KEEP_ALL : HWLOC_TYPE_FILTER_KEEP_NONE;
    return hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) == 0 &&
           hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE) == 0 &&
           hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, pci) == 0 &&
           hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, pci) == 0 &&
           hwloc_topology_load(topology) == 0;
}

static void describe_binding(hwloc_topology_t topology, hwloc_const_cpuset_t bound,
                             hwloc_const_cpuset_t near, struct affinity *affinity)
{
    affinity->cpus = hwloc_bitmap_weight(bound);
    affinity->permitted_cpus = hwloc_bitmap_weight(hwloc_topology_get_allowed_cpuset(topology));
    affinity->online_cpus = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    (void)hwloc_bitmap_list_snprintf(affinity->list, sizeof affinity->list, bound); // may be cut
    for (int cpu = -1; (cpu = hwloc_bitmap_next(bound, cpu)) >= 0;)
        affinity->mask_hash = hash_number(affinity->mask_hash, (uint64_t)cpu);
    hwloc_obj_t home = hwloc_get_obj_covering_cpuset(topology, bound);
    affinity->is_one_core = home && (home->type == HWLOC_OBJ_CORE || home->type == HWLOC_OBJ_PU);
    if (!near || hwloc_bitmap_iszero(near))
        return;
    affinity->is_far = !hwloc_bitmap_intersects(near, bound);
    (void)hwloc_bitmap_list_snprintf(affinity->near, sizeof affinity->near, near);
}

// The first that has any of the CPUs. Memory of other kinds, such as a GPU's, comes after it.
static void find_numa_node(hwloc_topology_t topology, hwloc_const_cpuset_t cpus,
                           struct locality *locality)
{
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));) {
        if (hwloc_bitmap_intersects(node->cpuset, cpus)) {
            locality->knows_numa_node = hwloc_bitmap_isincluded(cpus, node->cpuset);
            locality->numa_node = (int)node->os_index;
            return;
        }
    }
}

static bool is_switch_port(hwloc_obj_t part)
{
    return part && part->type == HWLOC_OBJ_BRIDGE &&
           part->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
}

// The smallest part of the machine that holds both. Unless it is a switch port, their traffic has
// to pass a CPU.
static hwloc_obj_t shared_part(hwloc_obj_t one, hwloc_obj_t other)
{
    for (hwloc_obj_t above = one->parent; above; above = above->parent)
        for (hwloc_obj_t part = other->parent; part; part = part->parent)
            if (part == above)
                return above;
    return NULL;
}

static void name_pci_part(const struct hwloc_pcidev_attr_s *pci, char bus_id[BUS_ID_BYTES])
{
    text_put(bus_id, BUS_ID_BYTES, "%04x:%02x:%02x.%x", (unsigned)pci->domain, pci->bus, pci->dev,
             pci->func);
}

// Only root can read that far into the configuration space.
static bool acs_redirects(const char *bus_id)
{
    char path[PATH_MAX];
    PUT(path, "%s/%s/config", PCI_DEVICES, bus_id);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    unsigned control = 0;
    long at = PCI_CFG_SPACE_SIZE;
    uint32_t words[2];
    for (int left = PCI_CFG_SPACE_EXP_SIZE / sizeof words;
         left > 0 && at >= PCI_CFG_SPACE_SIZE && fseek(file, at, SEEK_SET) == 0 &&
         fread(words, sizeof words, 1, file) == 1;
         left--) {
        if (PCI_EXT_CAP_ID(le32toh(words[0])) == PCI_EXT_CAP_ID_ACS)
            control = le32toh(words[1]) >> 16;
        at = PCI_EXT_CAP_NEXT(le32toh(words[0]));
    }
    (void)fclose(file); // only read
    // With direct translation, a NIC that has ATS is let through.
    return control & (PCI_ACS_RR | PCI_ACS_CR) && !(control & PCI_ACS_DT);
}

// A virtual machine needs ACS and an IOMMU, and so do Arm systems such as Grace, which list no
// "flags".
static bool is_bare_x86(void)
{
    char flags[4096];
    return sysfile_line("/proc/cpuinfo", "flags", flags, sizeof flags) &&
           !strstr(flags, " hypervisor");
}

static void find_detour(hwloc_obj_t device, hwloc_obj_t peer, struct detour *detour)
{
    hwloc_obj_t top = shared_part(device, peer), ends[] = {device, peer};
    if (!is_switch_port(top) || !is_bare_x86())
        return;
    for (int i = 0; i < 2; i++) {
        char bus_id[BUS_ID_BYTES], path[PATH_MAX], type[NAME_BYTES];
        name_pci_part(&ends[i]->attr->pcidev, bus_id);
        PUT(path, "%s/%s/iommu_group/type", PCI_DEVICES, bus_id);
        detour->is_translated |= sysfile_line(path, "DMA", type, sizeof type);
        for (hwloc_obj_t port = ends[i]->parent; port != top; port = port->parent) {
            name_pci_part(&port->attr->bridge.upstream.pci, bus_id);
            if (!detour->acs_port[0] && acs_redirects(bus_id))
                PUT(detour->acs_port, "%s", bus_id);
        }
    }
}

static void find_detour_to_devices(hwloc_topology_t topology, hwloc_obj_t device,
                                   struct detour *detour)
{
    for (hwloc_obj_t peer = NULL; (peer = hwloc_get_next_pcidev(topology, peer));)
        if (peer != device && peer->attr->pcidev.vendor_id == device->attr->pcidev.vendor_id &&
            peer->attr->pcidev.device_id == device->attr->pcidev.device_id)
            find_detour(device, peer, detour);
}

// How well one port would serve the rank.
struct choice {
    hwloc_obj_t nic;
    enum nearness nearness;
    float gbit_s;
    int depth; // of the part that it shares with the device
};

static struct choice weigh(hwloc_topology_t topology, hwloc_obj_t device, hwloc_const_cpuset_t home,
                           const struct port *port)
{
    char bus_id[NAME_BYTES];
    probe_port_bus_id(port->name, bus_id);
    struct choice choice = {home ? hwloc_get_pcidev_by_busidstring(topology, bus_id) : NULL,
                            .gbit_s = port->gbit_s};
    if (!choice.nic)
        return choice;
    hwloc_obj_t shared = device ? shared_part(device, choice.nic) : NULL;
    for (hwloc_obj_t part = shared; part; part = part->parent)
        choice.depth++;
    hwloc_const_cpuset_t cpus = hwloc_get_non_io_ancestor_obj(topology, choice.nic)->cpuset;
    choice.nearness = is_switch_port(shared)                ? ON_SAME_SWITCH
                      : hwloc_bitmap_intersects(cpus, home) ? ON_SAME_CPU
                                                            : ON_OTHER_CPU;
    return choice;
}

static bool is_better(const struct choice *a, const struct choice *b)
{
    return a->nearness != b->nearness ? a->nearness > b->nearness
           : a->gbit_s != b->gbit_s   ? a->gbit_s > b->gbit_s
                                      : a->nearness == ON_SAME_SWITCH && a->depth > b->depth;
}

// The nearest, and of those the fastest, are all that a library may take. The rank's own is the one
// on the device's host bridge or socket, if any is; a node's ranks take equals in turn.
static void choose_port(hwloc_topology_t topology, hwloc_obj_t device, hwloc_const_cpuset_t home,
                        int turn, struct machine *machine)
{
    struct choice choices[MOST_PORTS] = {0}, best = {.gbit_s = -1};
    for (int i = 0; i < machine->port_count; i++) {
        if (!port_is_usable(&machine->ports[i]))
            continue;
        choices[i] = weigh(topology, device, home, &machine->ports[i]);
        best = is_better(&choices[i], &best) ? choices[i] : best;
    }
    int equals[MOST_PORTS], count = 0, depth = 0;
    for (int i = 0; i < machine->port_count; i++) {
        machine->ports[i].is_nearest =
            port_is_usable(&machine->ports[i]) && !is_better(&best, &choices[i]);
        if (!machine->ports[i].is_nearest || choices[i].depth < depth)
            continue;
        count = choices[i].depth > depth ? 0 : count;
        depth = choices[i].depth;
        equals[count++] = i;
    }
    if (count == 0)
        return;
    int chosen = equals[turn % count];
    machine->port_nic = probe_port_nic(&machine->ports[chosen]);
    machine->locality.nic = best.nearness;
    if (device && choices[chosen].nic)
        find_detour(device, choices[chosen].nic, &machine->locality.to_nic);
}

static void describe(hwloc_topology_t topology, const char *bus_id, int turn,
                     struct machine *machine)
{
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, bus_id);
    hwloc_const_cpuset_t home =
        device ? hwloc_get_non_io_ancestor_obj(topology, device)->cpuset : NULL;
    hwloc_cpuset_t bound = alloc_checked(hwloc_bitmap_alloc());
    // No binding can be read through a topology from a file.
    if (hwloc_topology_is_thissystem(topology) &&
        hwloc_get_cpubind(topology, bound, HWLOC_CPUBIND_THREAD) == 0) {
        describe_binding(topology, bound, home, &machine->affinity);
        home = *bus_id ? home : bound;
    }
    find_numa_node(topology, home ? home : hwloc_get_root_obj(topology)->cpuset,
                   &machine->locality);
    choose_port(topology, device, home, turn, machine);
    if (device)
        find_detour_to_devices(topology, device, &machine->locality.to_devices);
    hwloc_bitmap_free(bound);
}

void probe_locality(const char *bus_id, int turn, struct machine *machine)
{
    // MPI may have brought another major version into the process, with other structures.
    hwloc_topology_t topology = NULL;
    bool is_made = hwloc_get_api_version() >> 16 == HWLOC_API_VERSION >> 16 &&
                   hwloc_topology_init(&topology) == 0;
    if (is_made && load(topology, *bus_id || machine->port_count > 1))
        describe(topology, bus_id, turn, machine);
    else
        choose_port(NULL, NULL, NULL, turn, machine);
    if (is_made)
        hwloc_topology_destroy(topology);
}
