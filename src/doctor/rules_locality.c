// Which NIC each rank has, and how near that is to its device.
#include "doctor/rules.h"

#include "base/hash.h"

void record_nic(const struct facts *facts, bool over_rdma, struct rank_record *entry)
{
    const struct machine *machine = &facts->machine;
    entry->nic = over_rdma && machine->port_nic.is_present ? machine->port_nic : machine->ip_nic;
    if (!(entry->nic.gbit_s > 0))
        entry->nic.gbit_s = NAN;
}

bool uses_rdma(const struct doctor *doctor, int rank)
{
    const struct nic *port = &doctor_machine(doctor, rank)->port_nic;
    return port->is_present && strcmp(doctor->record->ranks[rank].nic.name, port->name) == 0;
}

static enum nearness nearness_of(const struct doctor *doctor, int rank)
{
    return doctor->facts[rank].device.is_present && uses_rdma(doctor, rank)
               ? doctor_machine(doctor, rank)->locality.nic
               : NEARNESS_UNKNOWN;
}

// A device's peers sit in the same slot of like nodes. Within a node, slots may differ by design.
static uint64_t slot_of(const struct doctor *doctor, int rank)
{
    const struct facts *facts = &doctor->facts[rank];
    uint64_t node = hash_string((uint64_t)facts->machine.node_devices, facts->machine.cpu_model);
    return hash_string(hash_string(node, facts->device.name), facts->device.bus_id);
}

// No design leaves just one of a node's many like devices without a NIC on its switch.
static bool is_lone_exception(const struct doctor *doctor, int rank)
{
    enum { FEWEST_DEVICES = 4 };
    int count = doctor->record->rank_count, with_nic = 0;
    if (doctor->record->nodes > 1 || count < FEWEST_DEVICES ||
        count < doctor_machine(doctor, rank)->node_devices)
        return false;
    for (int other = 0; other < count; other++)
        with_nic += nearness_of(doctor, other) == ON_SAME_SWITCH &&
                    strcmp(doctor->facts[other].device.name, doctor->facts[rank].device.name) == 0;
    return with_nic == count - 1;
}

static void far_from_nic(const struct doctor *doctor, int rank, struct text *words)
{
    static const char *const PLACES[] = {[ON_OTHER_CPU] = "on another NUMA node",
                                         [ON_SAME_CPU] = "on the same NUMA node",
                                         [ON_SAME_SWITCH] = "on the same PCIe switch"};
    enum nearness own = nearness_of(doctor, rank);
    if (own == NEARNESS_UNKNOWN)
        return;
    double usual = is_lone_exception(doctor, rank)
                       ? ON_SAME_SWITCH
                       : samples_usual(doctor->subject, slot_of(doctor, rank));
    if (own < usual)
        text_add(words, "the nearest active NIC, %s, is only %s, and its peers have one %s",
                 doctor_machine(doctor, rank)->port_nic.name, PLACES[own], PLACES[(int)usual]);
}

void check_near_nics(const struct doctor *doctor)
{
    static const struct check CHECK = {
        FINDING_HARDWARE_MISMATCH, SEVERITY_WARN, far_from_nic,
        "A device lacks the near NIC that its peers have, which slows its traffic between nodes.",
        "Compare lstopo on that node with another's, and look for a NIC that is missing, down, in "
        "another slot, or left out by a setting."};
    struct samples usual = {0};
    for (int rank = 0; rank < doctor->record->rank_count; rank++)
        if (nearness_of(doctor, rank) != NEARNESS_UNKNOWN)
            samples_add(&usual, slot_of(doctor, rank), nearness_of(doctor, rank));
    samples_reduce(&usual);
    if (doctor_spans_nodes(doctor))
        doctor_apply(ABOUT(doctor, &usual), &CHECK, 1);
    free(usual.list);
}
