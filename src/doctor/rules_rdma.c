// RDMA ports, and whether NCCL made use of them.
#include "doctor/topics.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

static bool asks_for_sockets(const struct machine *machine)
{
    const char *disables = variables_find(&machine->variables, "NCCL_IB_DISABLE").value;
    return variables_say(&machine->variables, "NCCL_NET", "Socket") ||
           strtol(disables, NULL, 0) != 0;
}

static int ports_up(const struct machine *machine)
{
    int count = 0;
    for (int i = 0; i < machine->port_count; i++)
        count += machine->ports[i].is_active;
    return count;
}

static int count_wanted(const struct machine *machine, bool only_active)
{
    int count = 0;
    for (int i = 0; i < machine->port_count; i++)
        count += machine->ports[i].is_wanted && (machine->ports[i].is_active || !only_active);
    return asks_for_sockets(machine) ? 0 : count;
}

int wanted_ports(const struct machine *machine)
{
    return count_wanted(machine, false);
}

int active_ports(const struct machine *machine)
{
    return count_wanted(machine, true);
}

struct usual_rates {
    struct sample *samples;
    int count;
};

static bool is_comparable(const struct machine *machine, const struct port *port)
{
    return port->is_wanted && (!port->is_active || port->gbit_s > 0) && !asks_for_sockets(machine);
}

// Stands beside the ports' names for all the ports of a node together.
static const char WHOLE_NODE[] = "";

// A node with another model of device may well have other adapters too.
static uint64_t kind_of(const struct doctor *doctor, int rank, const char *port)
{
    return hash_string(hash_string(0, doctor->facts[rank].device.name), port);
}

static double total_rate(const struct machine *machine)
{
    double total = 0;
    for (int i = 0; i < machine->port_count; i++)
        if (machine->ports[i].is_active && is_comparable(machine, &machine->ports[i]))
            total += machine->ports[i].gbit_s;
    return total;
}

// A port's peers are those of the same name on the other nodes. Its siblings may well be unused.
static struct usual_rates find_usual_rates(const struct doctor *doctor)
{
    struct usual_rates usual = {NEW_ARRAY(struct sample, doctor->record->nodes * (MOST_PORTS + 1))};
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        const struct machine *machine = doctor_machine(doctor, rank);
        if (doctor->record->ranks[rank].local_rank != 0 || machine->port_count == 0)
            continue;
        usual.samples[usual.count++] =
            (struct sample){kind_of(doctor, rank, WHOLE_NODE), total_rate(machine)};
        for (int i = 0; i < machine->port_count; i++) {
            const struct port *port = &machine->ports[i];
            if (is_comparable(machine, port))
                usual.samples[usual.count++] = (struct sample){kind_of(doctor, rank, port->name),
                                                               port->is_active ? port->gbit_s : 0};
        }
    }
    usual.count = samples_reduce(usual.samples, usual.count);
    return usual;
}

static void weak_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct usual_rates *rates = doctor->subject;
    const struct machine *machine = doctor_machine(doctor, rank);
    // The kernel may number the same adapters differently on two nodes.
    if (total_rate(machine) >=
        samples_usual(rates->samples, rates->count, kind_of(doctor, rank, WHOLE_NODE)))
        return;
    for (int i = 0; i < machine->port_count; i++) {
        const struct port *port = &machine->ports[i];
        double usual =
            samples_usual(rates->samples, rates->count, kind_of(doctor, rank, port->name));
        if (!is_comparable(machine, port) || !((port->is_active ? port->gbit_s : 0) < usual))
            continue;
        text_add(words, "%s%s ", words->length ? "; " : "", port->name);
        if (port->is_active)
            text_add(words, "runs at %g Gb/s", port->gbit_s);
        else
            text_add(words, "is down");
        text_add(words, ", and its peers run at %g Gb/s", usual);
    }
}

static const char SEE_TO_THE_PORT[] =
    "Run ibstat on that node, and check the port's cable, transceiver and switch port.";

void check_ports(const struct doctor *doctor)
{
    static const struct check CHECK = {
        FINDING_PORT_HEALTH, SEVERITY_FAIL, weak_ports,
        "An RDMA port is down, or slower than the same port of the other nodes.", SEE_TO_THE_PORT};
    struct usual_rates usual = find_usual_rates(doctor);
    struct doctor about = doctor_about(doctor, &usual);
    if (doctor->record->nodes > 1)
        doctor_apply(&about, &CHECK, 1);
    free(usual.samples);
}

static void fewer_device_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct usual_rates *counts = doctor->subject;
    const struct device_ports *ports = &doctor->facts[rank].device_ports;
    double usual = samples_usual(counts->samples, counts->count, kind_of(doctor, rank, WHOLE_NODE));
    if (ports->count > 0 && ports->active < usual)
        text_add(words, "%d of its %d ports are up, and %g of its peers'", ports->active,
                 ports->count, usual);
}

// HCCL leaves out a port that is down at the start, and never says so.
void check_device_ports(const struct doctor *doctor)
{
    static const struct check CHECK = {
        FINDING_PORT_HEALTH, SEVERITY_FAIL, fewer_device_ports,
        "A Gaudi has a port that is down, which HCCL would do without.",
        "Run hl-smi -n link -i BUS_ID on that node to see which. A link between two Gaudis of a "
        "node shows on both."};
    struct usual_rates usual = {NEW_ARRAY(struct sample, doctor->record->rank_count)};
    for (int rank = 0; rank < doctor->record->rank_count; rank++)
        if (doctor->facts[rank].device_ports.count > 0)
            usual.samples[usual.count++] = (struct sample){kind_of(doctor, rank, WHOLE_NODE),
                                                           doctor->facts[rank].device_ports.active};
    usual.count = samples_reduce(usual.samples, usual.count);
    struct doctor about = doctor_about(doctor, &usual);
    doctor_apply(&about, &CHECK, 1);
    free(usual.samples);
}

static void dropped_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    for (int i = 0; i < machine->port_count; i++)
        if (doctor->facts[rank].dropped_ports >> i & 1 &&
            is_comparable(machine, &machine->ports[i]))
            text_add(words, "%s%s", words->length ? ", " : "", machine->ports[i].name);
}

void check_ports_after_tests(const struct doctor *doctor)
{
    static const struct check CHECK = {FINDING_PORT_HEALTH, SEVERITY_FAIL, dropped_ports,
                                       "An RDMA port went down during the tests.", SEE_TO_THE_PORT};
    if (doctor->record->nodes > 1)
        doctor_apply(doctor, &CHECK, 1);
}

static bool fell_back(const struct doctor *doctor, int rank)
{
    return strcmp(doctor->facts[rank].nccl.network, "Socket") == 0 &&
           !asks_for_sockets(doctor_machine(doctor, rank));
}

static void say_why_sockets(const struct facts *facts, struct text *words)
{
    const struct machine *machine = &facts->machine;
    if (facts->plugin_error[0])
        text_add(words, "the network plug-in cannot be loaded: %s", facts->plugin_error);
    else if (machine->lacks_verbs_files)
        text_add(words, "/dev/infiniband is missing");
    else if (active_ports(machine) == 0)
        text_add(words, "NCCL_IB_HCA=%s leaves no active port",
                 variables_find(&machine->variables, "NCCL_IB_HCA").value);
    else if (facts->nccl.remark[0])
        text_add(words, "NCCL says \"%s\"", facts->nccl.remark);
    else
        text_add(words, "NCCL gives no reason");
}

// The subject is the number of nodes that have RDMA.
static void unused_rdma(const struct doctor *doctor, int rank, struct text *words)
{
    if (*(const int *)doctor->subject > 1 && fell_back(doctor, rank) &&
        ports_up(doctor_machine(doctor, rank)) > 0)
        say_why_sockets(&doctor->facts[rank], words);
}

// Where no fall-back has been seen with RDMA at hand, but one is to be expected.
static void unusable_network(const struct doctor *doctor, int rank, struct text *words)
{
    const struct facts *facts = &doctor->facts[rank];
    bool has_rdma = ports_up(&facts->machine) > 0 && !asks_for_sockets(&facts->machine);
    bool lacks_plugin = facts->plugin_error[0] && !asks_for_sockets(&facts->machine);
    if (doctor->is_alone ? lacks_plugin || (has_rdma && facts->machine.lacks_verbs_files)
                         : lacks_plugin && !has_rdma && fell_back(doctor, rank))
        say_why_sockets(facts, words);
}

static uint64_t rdma_key(const struct doctor *doctor, int rank)
{
    return ports_up(doctor_machine(doctor, rank)) > 0;
}

void check_chosen_network(const struct doctor *doctor)
{
    static const char REMEDY[] =
        "Check that ibv_devinfo works inside the job, that a container has --device "
        "/dev/infiniband, and that the plug-in and its libraries are on LD_LIBRARY_PATH. "
        "NCCL_DEBUG=INFO tells more. If sockets are meant: export NCCL_NET=Socket";
    static const struct check CHECKS[] = {
        {FINDING_SOCKET_FALLBACK, SEVERITY_FAIL, unused_rdma,
         "NCCL fell back to TCP sockets between nodes that have RDMA.", REMEDY},
        {FINDING_SOCKET_FALLBACK, SEVERITY_WARN, unusable_network,
         "Between nodes, NCCL may be left with TCP sockets.", REMEDY},
    };
    struct grouping with_rdma = group_by_key(doctor, rdma_key);
    int nodes = with_rdma.count > 0 ? with_rdma.groups[0].nodes : 0;
    grouping_free(&with_rdma);
    struct doctor about = doctor_about(doctor, &nodes);
    if (doctor_spans_nodes(doctor))
        doctor_apply(&about, CHECKS, COUNT_OF(CHECKS));
}
