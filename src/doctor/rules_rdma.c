// RDMA ports, and whether MPI makes use of them.
#include "doctor/rules.h"

#include "base/hash.h"

#include <string.h>

bool asks_for_sockets(const struct doctor *doctor, int rank)
{
    return doctor->library->is_kept_off_rdma &&
           doctor->library->is_kept_off_rdma(&doctor_machine(doctor, rank)->variables);
}

int wanted_ports(const struct doctor *doctor, int rank, bool only_active)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    int count = 0;
    for (int i = 0; i < machine->port_count; i++)
        count += machine->ports[i].is_wanted && (machine->ports[i].is_active || !only_active);
    return asks_for_sockets(doctor, rank) ? 0 : count;
}

static bool is_comparable(const struct doctor *doctor, int rank, const struct port *port)
{
    return port->is_wanted && (!port->is_active || port->gbit_s > 0) &&
           !asks_for_sockets(doctor, rank);
}

// The name under which the total rate of a node's ports is compared.
static const char WHOLE_NODE[] = "";

// A node with another model of device may well have other adapters too.
uint64_t port_kind(const struct doctor *doctor, int rank, const char *port)
{
    return hash_string(hash_string(0, doctor->facts[rank].device.name), port);
}

static double total_rate(const struct doctor *doctor, int rank)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    double total = 0;
    for (int i = 0; i < machine->port_count; i++)
        if (machine->ports[i].is_active && is_comparable(doctor, rank, &machine->ports[i]))
            total += machine->ports[i].gbit_s;
    return total;
}

// A port's peers are those of the same name on the other nodes. Its siblings may well be unused.
static struct samples find_usual_rates(const struct doctor *doctor)
{
    struct samples usual = {0};
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        const struct machine *machine = doctor_machine(doctor, rank);
        if (doctor->record->ranks[rank].local_rank != 0 || machine->port_count == 0)
            continue;
        samples_add(&usual, port_kind(doctor, rank, WHOLE_NODE), total_rate(doctor, rank));
        for (int i = 0; i < machine->port_count; i++) {
            const struct port *port = &machine->ports[i];
            if (is_comparable(doctor, rank, port))
                samples_add(&usual, port_kind(doctor, rank, port->name),
                            port->is_active ? port->gbit_s : 0);
        }
    }
    samples_reduce(&usual);
    return usual;
}

static void say_weak_port(const struct port *port, double usual, struct text *words)
{
    text_add_item(words, "; ", "%s ", port->name);
    if (port->is_active)
        text_add(words, "runs at %g Gb/s", port->gbit_s);
    else
        text_add(words, port->awaits_manager ? "is in INIT, with no subnet manager" : "is down");
    if (usual > 0)
        text_add(words, ", and its peers run at %g Gb/s", usual);
}

static void weak_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct samples *rates = doctor->subject;
    const struct machine *machine = doctor_machine(doctor, rank);
    double usual_total = samples_usual(rates, port_kind(doctor, rank, WHOLE_NODE));
    // The kernel may number the same adapters differently on two nodes.
    if (!(total_rate(doctor, rank) < usual_total))
        return;
    for (int i = 0; i < machine->port_count; i++) {
        const struct port *port = &machine->ports[i];
        double usual = samples_usual(rates, port_kind(doctor, rank, port->name));
        if (is_comparable(doctor, rank, port) && (port->is_active ? port->gbit_s : 0) < usual)
            say_weak_port(port, usual, words);
    }
    // A node that is left without RDMA is behind the others, whatever their ports are called.
    if (words->length > 0 || active_ports(doctor, rank) > 0 || doctor->facts[rank].shuns_rdma)
        return;
    for (int i = 0; i < machine->port_count; i++)
        if (is_comparable(doctor, rank, &machine->ports[i]))
            say_weak_port(&machine->ports[i], 0, words);
    if (words->length > 0)
        text_add(words, ", and the node's peers have %g Gb/s in all", usual_total);
}

// More of the node's capacity waits than works. A spare port may rightly wait for good.
static void waiting_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    double working = total_rate(doctor, rank), waiting = 0;
    for (int i = 0; i < machine->port_count; i++)
        if (machine->ports[i].is_wanted && machine->ports[i].awaits_manager)
            waiting += fmax(machine->ports[i].gbit_s, 1);
    bool is_behind_peers =
        working < samples_usual(doctor->subject, port_kind(doctor, rank, WHOLE_NODE));
    if (waiting <= working || is_behind_peers || doctor->facts[rank].shuns_rdma)
        return;
    for (int i = 0; i < machine->port_count; i++)
        if (machine->ports[i].is_wanted && machine->ports[i].awaits_manager)
            text_add_item(words, ", ", "%s", machine->ports[i].name);
}

const char SEE_TO_THE_PORT[] =
    "Run ibstat on that node, and check the port's cable, transceiver and switch port.";

void check_ports(const struct doctor *doctor)
{
    static const struct check WEAK = {
        FINDING_PORT_HEALTH, SEVERITY_FAIL, weak_ports,
        "An RDMA port is down, or slower than the same port of the other nodes.", SEE_TO_THE_PORT};
    // It fails the run where it leaves a node of the job without RDMA.
    struct check waiting = {
        FINDING_PORT_HEALTH,
        SEVERITY_WARN,
        waiting_ports,
        "InfiniBand ports are stuck in INIT: their links are up, but no subnet manager has "
        "configured them, so they carry no traffic.",
        "Start the fabric's subnet manager (systemctl start opensm, or on a managed switch), and "
        "check with sminfo. If the ports are not meant to be used: --waive port-health",
        .blames = BLAME_NOBODY};
    struct samples usual = find_usual_rates(doctor);
    const struct doctor *about = ABOUT(doctor, &usual);
    struct grouping stuck = group_by_words(about, waiting_ports);
    for (int i = 0; i < stuck.count; i++)
        if (!doctor->is_alone && active_ports(doctor, stuck.groups[i].ranks[0]) == 0)
            waiting.severity = SEVERITY_FAIL;
    grouping_free(&stuck);
    if (doctor->record->nodes > 1)
        doctor_apply(about, &WEAK, 1);
    if (doctor_spans_nodes(doctor))
        doctor_apply(about, &waiting, 1);
    free(usual.list);
}

int ports_up(const struct machine *machine)
{
    int count = 0;
    for (int i = 0; i < machine->port_count; i++)
        count += machine->ports[i].is_active;
    return count;
}

static uint64_t rdma_key(const struct doctor *doctor, int rank)
{
    return ports_up(doctor_machine(doctor, rank)) > 0;
}

int nodes_with_rdma(const struct doctor *doctor)
{
    struct grouping with_rdma = group_by_key(doctor, rdma_key);
    int nodes = grouping_nodes(doctor, &with_rdma);
    grouping_free(&with_rdma);
    return nodes;
}

// A plug-in may pay the setting no heed. One that only excludes asks for no adapter.
bool setting_leaves_no_port(const struct doctor *doctor, int rank)
{
    const struct facts *facts = &doctor->facts[rank];
    const struct machine *machine = &facts->machine;
    const char *list = variables_find(&machine->variables, doctor->library->port_variable).value;
    if (!*list || !machine->knows_ports || asks_for_sockets(doctor, rank) ||
        facts->software[SOFTWARE_PLUGIN].path[0])
        return false;
    return ports_up(machine) > 0 ? active_ports(doctor, rank) == 0
                                 : *list != '^' && wanted_ports(doctor, rank, false) == 0;
}

static void say_port_setting(const struct doctor *doctor, int rank, struct text *words)
{
    if (!setting_leaves_no_port(doctor, rank))
        return;
    const struct machine *machine = doctor_machine(doctor, rank);
    struct variable list = variables_find(&machine->variables, doctor->library->port_variable);
    text_add(words, "%s=%s, and the node has", list.name, list.value);
    for (int i = 0, told = 0; i < machine->port_count; i++)
        if (machine->ports[i].is_active)
            text_add(words, "%s %s", told++ ? "," : "", machine->ports[i].name);
    if (ports_up(machine) == 0)
        text_add(words, " none");
}

// Before the first communicator, which fails if the library was told to insist on RDMA.
void check_port_setting(const struct doctor *doctor)
{
    const struct check check = {
        FINDING_SOCKET_FALLBACK, nodes_with_rdma(doctor) > 1 ? SEVERITY_FAIL : SEVERITY_WARN,
        say_port_setting,
        "A setting matches no active RDMA port, which leaves TCP sockets between nodes.",
        "Unset that variable, or name ports that ibv_devinfo shows as active inside the job."};
    if (doctor_spans_nodes(doctor))
        doctor_apply(doctor, &check, 1);
}

static bool leaves_rdma_to_ob1(const struct doctor *doctor, int rank)
{
    return strcmp(doctor->facts[rank].pml, "ob1") == 0 && active_ports(doctor, rank) > 0;
}

static struct variable pml_setting(const struct doctor *doctor, int rank)
{
    return variables_find(&doctor_machine(doctor, rank)->variables, "OMPI_MCA_pml");
}

static void without_ucx(const struct doctor *doctor, int rank, struct text *words)
{
    if (leaves_rdma_to_ob1(doctor, rank) && !pml_setting(doctor, rank).name)
        text_add(words, "it chose the PML ob1");
}

// Debian's package comes with such a file, so it is nobody's choice for this cluster.
static void ucx_is_excluded(const struct doctor *doctor, int rank, struct text *words)
{
    struct variable pml = pml_setting(doctor, rank);
    if (leaves_rdma_to_ob1(doctor, rank) && pml.is_from_file && *pml.value == '^' &&
        !name_list_selects(pml.value, "ucx", 0))
        text_add(words, "a configuration file sets pml = %s", pml.value);
}

void check_mpi_path(const struct doctor *doctor)
{
    static const char HEADLINE[] = "Open MPI is not using UCX, between nodes that have RDMA.";
    if (doctor->library != &plain_mpi || doctor->record->nodes < 2)
        return;
    doctor_warn_of_path(doctor, ucx_is_excluded, HEADLINE,
                        "Use mpirun --mca pml ucx, or take that line out of "
                        "openmpi-mca-params.conf. If ob1 is meant: --mca pml ob1");
    if (strcmp(doctor->record->mpi_threads, "multiple") == 0)
        doctor_warn_of_path(doctor, without_ucx, HEADLINE,
                            "UCX withdraws if it was built without threads, which ddpbench asks "
                            "for. Try --mpi-threads single; mpirun --mca pml ucx shows any other "
                            "reason. If ob1 is meant: --mca pml ob1");
}
