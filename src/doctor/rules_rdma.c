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

// Stands beside the ports' names for all the ports of a node together.
static const char WHOLE_NODE[] = "";

// A node with another model of device may well have other adapters too.
static uint64_t kind_of(const struct doctor *doctor, int rank, const char *port)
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
        samples_add(&usual, kind_of(doctor, rank, WHOLE_NODE), total_rate(doctor, rank));
        for (int i = 0; i < machine->port_count; i++) {
            const struct port *port = &machine->ports[i];
            if (is_comparable(doctor, rank, port))
                samples_add(&usual, kind_of(doctor, rank, port->name),
                            port->is_active ? port->gbit_s : 0);
        }
    }
    samples_reduce(&usual);
    return usual;
}

static void weak_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct samples *rates = doctor->subject;
    const struct machine *machine = doctor_machine(doctor, rank);
    // The kernel may number the same adapters differently on two nodes.
    if (total_rate(doctor, rank) >= samples_usual(rates, kind_of(doctor, rank, WHOLE_NODE)))
        return;
    for (int i = 0; i < machine->port_count; i++) {
        const struct port *port = &machine->ports[i];
        double usual = samples_usual(rates, kind_of(doctor, rank, port->name));
        if (!is_comparable(doctor, rank, port) || !((port->is_active ? port->gbit_s : 0) < usual))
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
    struct samples usual = find_usual_rates(doctor);
    if (doctor->record->nodes > 1)
        doctor_apply(ABOUT(doctor, &usual), &CHECK, 1);
    free(usual.list);
}

static void dropped_ports(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    for (int i = 0; i < machine->port_count; i++)
        if (doctor->facts[rank].dropped_ports >> i & 1 &&
            is_comparable(doctor, rank, &machine->ports[i]))
            text_add(words, "%s%s", words->length ? ", " : "", machine->ports[i].name);
}

void check_ports_after_tests(const struct doctor *doctor)
{
    static const struct check CHECK = {FINDING_PORT_HEALTH, SEVERITY_FAIL, dropped_ports,
                                       "An RDMA port went down during the tests.", SEE_TO_THE_PORT};
    if (doctor->record->nodes > 1)
        doctor_apply(doctor, &CHECK, 1);
}

static void without_ucx(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    if (strcmp(doctor->facts[rank].pml, "ob1") == 0 && active_ports(doctor, rank) > 0 &&
        !variables_find(&machine->variables, "OMPI_MCA_pml").name)
        text_add(words, "it chose the PML ob1");
}

void check_mpi_path(const struct doctor *doctor)
{
    if (doctor->library == &plain_mpi && doctor->record->nodes > 1 &&
        strcmp(doctor->record->mpi_threads, "multiple") == 0)
        doctor_warn_of_path(doctor, without_ucx,
                            "Open MPI is not using UCX, between nodes that have RDMA.",
                            "UCX withdraws if it was built without threads, which ddpbench asks "
                            "for. Try --mpi-threads single; mpirun --mca pml ucx shows any other "
                            "reason. If ob1 is meant: --mca pml ob1");
}
