// The probe and the rules of locality, on the shapes of real machines.
// `test_locality FILE.xml...` tries recordings from lstopo instead, and prints what it finds.
#include "doctor/probe/probe.h"
#include "machine_shapes.h"
#include "synthetic_facts.h"

#include <hwloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// Each machine is taken to be healthy, with all its ports up.
static const struct shape {
    const char *name, *layout;
    const char *numa_nodes, *nics; // of each GPU; '-' for none
} SHAPES[] = {
    {"AWS p4d: only a host bridge joins a NIC and its GPUs", "[0<NGG><NGG>] [1<NGG><NGG>]",
     "00001111", "00112233"},
    {"AWS p5, halved: four NICs on the switch of each GPU", "[0<(NNNNG)><(NNNNG)>] [1<(NNNNG)>]",
     "001", "05a"},
    {"AWS p6-b200: the NVSwitches' own NIC is on a switch without a GPU",
     "[0<(NNGG)><(nn)><(NNGG)>] [1<(NNGG)><(NNGG)>]", "00001111", "01456789"},
    {"AWS g5 and p3dn: the devices belong to no socket", "[0] [1] <NGGGGGGGG>", "--------",
     "00000000"},
    {"AWS g4dn and g6: one NIC for both sockets", "[0<GG><GG>] [1<(N)><GG><GG>]", "00001111",
     "00000000"},
    {"Azure NDv4: the guest sees no switch", "[{0<G><G><N><N>}{1<G><G><N><N>}] [{2<G><G><N><N>}]",
     "001122", "012345"},
    {"Azure NDv5, with a slower NIC for its front end",
     "[0<n><G><G><G><G><N><N><N><N>] [1<G><G><G><G><N><N><N><N>]", "00001111", "12345678"},
    {"DGX-2, halved: two levels of switches", "[0<((GGN)(GGN))>] [1<((GGN)(GGN))>]", "00001111",
     "00112233"},
    {"POWER9: two ports to a socket, and the GPUs' memory as NUMA nodes",
     "[0++<NN><(GG)>] [8++<NN><(GG)>]", "0088", "0123"},
    {"EPYC with MI250X: a NIC beside every other GPU", "[{0<G><NG>}{1<G><NG>}{2<G><NG>}{3<G><NG>}]",
     "00112233", "00112233"},
    {"EPYC in NUMA quarters, with one NIC to a socket",
     "[{0<(G)>}{1<(G)>}{2<N>}] [{4<(G)>}{5<(G)>}{6<N>}]", "0145", "0011"},
    {"Two GPUs and a NIC on one switch", "[0<(GGN)>] [1]", "00", "00"},
    {"Grace: no RDMA", "[0+<G>]", "0", "-"},
};

enum { MOST_GPUS = 64, LIKE_NODES = 3 };

static struct recording {
    hwloc_topology_t topology;
    hwloc_obj_t gpus[MOST_GPUS], ports[MOST_PORTS];
    int gpu_count, port_count;
} recording;

static void name_part(hwloc_obj_t part, char *bus_id, size_t size)
{
    const struct hwloc_pcidev_attr_s *pci = &part->attr->pcidev;
    text_put(bus_id, size, "%04x:%02x:%02x.%x", (unsigned)pci->domain, pci->bus, pci->dev,
             pci->func);
}

static hwloc_obj_t nic_of(const char *port)
{
    for (int i = 0; i < recording.port_count; i++)
        if (strcmp(recording.ports[i]->name, port) == 0)
            return recording.ports[i]->parent;
    return NULL;
}

// These two stand for /sys/class/infiniband.
void probe_port_bus_id(const char *port, char bus_id[NAME_BYTES])
{
    name_part(nic_of(port), bus_id, NAME_BYTES);
}

struct nic probe_port_nic(const struct port *port)
{
    struct nic nic = {true, .gbit_s = port->gbit_s};
    PUT(nic.name, "%s", port->name);
    return nic;
}

static bool is_gpu(const struct hwloc_pcidev_attr_s *pci)
{
    enum { NVIDIA = 0x10de, AMD = 0x1002, HABANA = 0x1da3, DISPLAY = 0x03, ACCELERATOR = 0x12 };
    return (pci->vendor_id == NVIDIA || pci->vendor_id == AMD || pci->vendor_id == HABANA) &&
           (pci->class_id >> 8 == DISPLAY || pci->class_id >> 8 == ACCELERATOR);
}

static void open_recording(const char *path)
{
    recording = (struct recording){0};
    assert_int_equal(setenv("HWLOC_XMLFILE", path, 1), 0);
    assert_int_equal(hwloc_topology_init(&recording.topology), 0);
    hwloc_topology_t topology = recording.topology;
    assert_int_equal(hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED), 0);
    assert_int_equal(hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL), 0);
    if (hwloc_topology_set_xml(topology, path) != 0 || hwloc_topology_load(topology) != 0)
        fail_msg("this hwloc cannot read %s", path);
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_pcidev(topology, part));)
        if (is_gpu(&part->attr->pcidev) && recording.gpu_count < MOST_GPUS)
            recording.gpus[recording.gpu_count++] = part;
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_osdev(topology, part));)
        if (part->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS &&
            part->parent->type == HWLOC_OBJ_PCI_DEVICE && recording.port_count < MOST_PORTS)
            recording.ports[recording.port_count++] = part;
}

static void open_shape(const char *layout)
{
    struct text xml = shape_xml(layout);
    int file = memfd_create("machine.xml", 0);
    assert_int_equal(write(file, xml.chars, xml.length), xml.length);
    text_free(&xml);
    char path[NAME_BYTES];
    PUT(path, "/proc/self/fd/%d", file);
    open_recording(path);
}

// No recording has a port's rate, so its PCIe link's stands in. `down` is a port, or NONE.
static struct facts probe_gpu(int gpu, int down)
{
    struct facts facts = {.device = {true, gpu, .name = "GPU"}};
    struct machine *machine = &facts.machine;
    name_part(recording.gpus[gpu], facts.device.bus_id, sizeof facts.device.bus_id);
    machine->node_devices = recording.gpu_count;
    machine->port_count = recording.port_count;
    for (int i = 0; i < recording.port_count; i++) {
        machine->ports[i] = (struct port){"", i != down, true,
                                          8 * recording.ports[i]->parent->attr->pcidev.linkspeed};
        PUT(machine->ports[i].name, "%s", recording.ports[i]->name);
    }
    probe_locality(facts.device.bus_id, gpu, machine);
    return facts;
}

// One bit for each GPU of the last node that is warned of. That node's port `down` is down.
static uint64_t warned_of(int nodes, int down)
{
    int gpus = recording.gpu_count, count = nodes * gpus;
    struct facts *facts = NEW_ARRAY(struct facts, count);
    for (int rank = 0; rank < count; rank++)
        facts[rank] = probe_gpu(rank % gpus, rank < count - gpus ? NONE : down);
    struct record record;
    record_init(&record);
    record.nodes = nodes;
    record.terms = nvidia_rules.terms;
    rules_record_ranks(facts, count, &record);
    for (int rank = 0; rank < count; rank++)
        record.ranks[rank].node = rank / gpus;
    check_near_nics(
        &(struct doctor){facts, &record, &nvidia_rules, &nccl_library, .is_alone = nodes == 1});
    uint64_t warned = 0;
    for (int i = 0; record.finding_count > 0 && i < record.findings->rank_count; i++) {
        assert_true(record.findings->ranks[i] >= count - gpus);
        warned |= UINT64_C(1) << record.findings->ranks[i] % gpus;
    }
    record_free(&record);
    free(facts);
    return warned;
}

static void close_healthy(void)
{
    assert_int_equal(warned_of(1, NONE), 0);
    assert_int_equal(warned_of(LIKE_NODES, NONE), 0);
    hwloc_topology_destroy(recording.topology);
}

static void test_shape(void **state)
{
    const struct shape *shape = *state;
    open_shape(shape->layout);
    char numa_nodes[MOST_GPUS + 1] = "", nics[MOST_GPUS + 1] = "";
    for (int gpu = 0; gpu < recording.gpu_count; gpu++) {
        struct machine machine = probe_gpu(gpu, NONE).machine;
        static const char DIGITS[] = "-0123456789abcdefghijklmnopqrstuv";
        numa_nodes[gpu] =
            DIGITS[machine.locality.knows_numa_node ? 1 + machine.locality.numa_node : 0];
        nics[gpu] =
            DIGITS[machine.port_nic.is_present ? 1 + strtol(machine.port_nic.name, NULL, 10) : 0];
    }
    assert_string_equal(numa_nodes, shape->numa_nodes);
    assert_string_equal(nics, shape->nics);
    close_healthy();
}

static void test_a_lost_nic_shows_at_the_gpus_that_it_served(void **state)
{
    (void)state;
    open_shape("[0<(GN)><(GN)>] [1<(GN)><(GN)>]");
    assert_int_equal(warned_of(1, 2), 0x4);
    assert_int_equal(warned_of(LIKE_NODES, 2), 0x4);
    close_healthy();

    open_shape("[0<(GGN)><(GGN)>] [1<N><GG>]");
    assert_int_equal(warned_of(LIKE_NODES, 1), 0xc);
    assert_int_equal(warned_of(LIKE_NODES, 2), 0x30);
    close_healthy();
}

// The parts that hold both, from the machine down.
static int parts_shared(hwloc_obj_t one, hwloc_obj_t other)
{
    int count = 0;
    for (hwloc_obj_t above = one->parent; above; above = above->parent)
        for (hwloc_obj_t part = other->parent; part; part = part->parent)
            count += part == above;
    return count;
}

static void test_recording(void **state)
{
    static const char *const PLACES[] = {"", "on another NUMA node", "on its NUMA node",
                                         "on its switch"};
    open_recording(*state);
    assert_true(recording.gpu_count > 0);
    for (int gpu = 0; gpu < recording.gpu_count; gpu++) {
        struct facts facts = probe_gpu(gpu, NONE);
        const struct locality *locality = &facts.machine.locality;
        const struct nic *nic = &facts.machine.port_nic;
        printf("GPU %s: NUMA node %d, NIC %s %s\n", facts.device.bus_id,
               locality->knows_numa_node ? locality->numa_node : NONE,
               nic->is_present ? nic->name : "none", PLACES[locality->nic]);
        hwloc_obj_t device = recording.gpus[gpu];
        hwloc_const_nodeset_t home =
            hwloc_get_non_io_ancestor_obj(recording.topology, device)->nodeset;
        assert_true(locality->knows_numa_node
                        ? hwloc_bitmap_isset(home, (unsigned)locality->numa_node)
                        : hwloc_bitmap_weight(home) != 1);
        for (int i = 0; i < recording.port_count; i++)
            if (facts.machine.ports[i].gbit_s >= nic->gbit_s)
                assert_true(parts_shared(device, recording.ports[i]->parent) <=
                            parts_shared(device, nic_of(nic->name)));
    }
    close_healthy();
}

int main(int argc, char **argv)
{
    int failures = 0;
    for (int i = 1; i < argc; i++) {
        const struct CMUnitTest one[] = {{argv[i], test_recording, .initial_state = argv[i]}};
        failures += cmocka_run_group_tests(one, NULL, NULL);
    }
    struct CMUnitTest tests[1 + COUNT_OF(SHAPES)] = {
        cmocka_unit_test(test_a_lost_nic_shows_at_the_gpus_that_it_served)};
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++)
        tests[1 + i] =
            (struct CMUnitTest){SHAPES[i].name, test_shape, .initial_state = (void *)&SHAPES[i]};
    return argc > 1 ? failures : cmocka_run_group_tests(tests, NULL, NULL);
}
