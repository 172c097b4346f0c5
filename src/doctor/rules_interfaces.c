// The IP interfaces over which the libraries set up their connections.
#include "doctor/rules.h"

#include "base/hash.h"
#include "base/sort.h"

#include <string.h>

// One network stack's claim to an address.
struct claim {
    uint64_t address, stack;
};

// The addresses that mean another machine on each stack that has them.
struct ambiguity {
    struct claim *claims;
    int count;
    bool has_many_stacks;
    bool has_routable_choice; // some rank's first choice is not link-local
};

static int by_address(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return ORDER(a->address, b->address);
}

static struct ambiguity find_ambiguous_addresses(const struct doctor *doctor)
{
    struct ambiguity found = {
        NEW_ARRAY(struct claim, doctor->record->rank_count * MOST_INTERFACES)};
    struct claim *claims = found.claims;
    int count = 0;
    // A sandbox may give each process of a node its own number for one and the same stack.
    for (int rank = 0; doctor->record->nodes > 1 && rank < doctor->record->rank_count; rank++) {
        const struct machine *machine = doctor_machine(doctor, rank);
        for (int i = 0; machine->network_stack && i < machine->interface_count; i++) {
            claims[count++] = (struct claim){hash_string(0, machine->interfaces[i].address),
                                             machine->network_stack};
            found.has_many_stacks |= machine->network_stack != claims[0].stack;
        }
    }
    qsort(claims, (size_t)count, sizeof *claims, by_address);
    for (int i = 0; i + 1 < count; i++)
        if (claims[i].address == claims[i + 1].address && claims[i].stack != claims[i + 1].stack)
            claims[found.count++] = claims[i];
    return found;
}

static bool is_ambiguous(const struct doctor *doctor, const struct interface *interface)
{
    const struct ambiguity *ambiguity = doctor->subject;
    struct claim wanted = {hash_string(0, interface->address)};
    return interface->is_loopback ? ambiguity->has_many_stacks
                                  : bsearch(&wanted, ambiguity->claims, (size_t)ambiguity->count,
                                            sizeof wanted, by_address) != NULL;
}

// The one over which the library sets up its communicators; NULL if none, or unknown.
static const struct interface *first_choice(const struct machine *machine)
{
    for (int i = 0; machine->knows_library_interface && i < machine->interface_count; i++)
        if (machine->interfaces[i].is_for_library)
            return &machine->interfaces[i];
    return NULL;
}

static bool may_join_nodes(const struct interface *interface)
{
    return interface->is_running && !interface->is_loopback && !interface->is_link_local &&
           !interface_is_local_bridge(interface);
}

// NULL if there is none.
static const struct interface *first_to_join_nodes(const struct machine *machine)
{
    for (int i = 0; i < machine->interface_count; i++)
        if (may_join_nodes(&machine->interfaces[i]))
            return &machine->interfaces[i];
    return NULL;
}

bool knows_mpi_interfaces(const struct machine *machine)
{
    for (int i = 0; i < machine->interface_count; i++)
        if (machine->interfaces[i].is_for_mpi)
            return true;
    return false;
}

bool interface_carries_data(const struct library *library, const struct machine *machine,
                            const struct interface *interface)
{
    const struct interface *likeliest = first_to_join_nodes(machine);
    if (!interface->is_running || interface->is_loopback || interface_is_local_bridge(interface))
        return false;
    if (machine->knows_library_interface)
        return interface == first_choice(machine) ||
               (interface->is_for_library && library->uses_all_interfaces &&
                may_join_nodes(interface));
    return library == &plain_mpi && knows_mpi_interfaces(machine)
               ? interface->is_for_mpi && (may_join_nodes(interface) || !likeliest)
               : interface == likeliest;
}

static void say_ambiguous(const char *user, const char *verb, const struct interface *interface,
                          struct text *words)
{
    text_add(words, "%s %s %s, ", user, verb, interface->name);
    if (interface->is_loopback)
        text_add(words, "the loopback");
    else
        text_add(words, "whose address %s another node has too", interface->address);
}

static void unusable_interface(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    const struct interface *choice = first_choice(machine);
    if (!machine->knows_library_interface || (choice && !is_ambiguous(doctor, choice)))
        return;
    if (choice)
        say_ambiguous(doctor->library->name, "takes", choice, words);
    else
        text_add(words, "no running interface is eligible");
    struct variable setting =
        variables_find(&machine->variables, doctor->library->interface_variable);
    if (setting.name)
        text_add(words, ", with %s=%s", setting.name, setting.value);
}

static void doubtful_interface(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    const struct interface *choice = first_choice(machine);
    bool uses_all = doctor->library->uses_all_interfaces && active_ports(doctor, rank) == 0 &&
                    choice && !is_ambiguous(doctor, choice);
    for (int i = 0; i < machine->interface_count && words->length == 0; i++) {
        const struct interface *interface = &machine->interfaces[i];
        bool by_library = uses_all && interface->is_for_library && !interface->is_ipv6;
        if ((by_library || interface->is_for_mpi) && is_ambiguous(doctor, interface))
            say_ambiguous(by_library ? doctor->library->name : "Open MPI", "also takes", interface,
                          words);
    }
}

static const char *likely_interface(const struct doctor *doctor, const struct machine *machine)
{
    for (int i = 0; i < machine->interface_count; i++) {
        const struct interface *interface = &machine->interfaces[i];
        if (may_join_nodes(interface) && !(doctor && is_ambiguous(doctor, interface)))
            return interface->name;
    }
    return doctor && doctor->record->nodes == 1 ? "lo" : "INTERFACE";
}

static void advise_on_interface(const struct doctor *doctor, int rank, struct text *remedy)
{
    const char *name = likely_interface(doctor, doctor_machine(doctor, rank));
    text_add(remedy, "mpirun --mca btl_tcp_if_include %s", name);
    if (doctor->library->interface_variable)
        text_add(remedy, " -x %s=%s", doctor->library->interface_variable, name);
    text_add(remedy, " ... (and drop any btl_tcp_if_exclude)");
}

static const char NAME_THE_INTERFACE[] = "Name the interface that joins the nodes: ";

// Link-local addresses do join nodes that are cabled to each other, if all have one and mean to.
static void link_local_interface(const struct doctor *doctor, int rank, struct text *words)
{
    const struct ambiguity *ambiguity = doctor->subject;
    const struct machine *machine = doctor_machine(doctor, rank);
    const struct interface *choice = first_choice(machine);
    if (!choice || !choice->is_link_local || is_ambiguous(doctor, choice) ||
        !(ambiguity->has_many_stacks || doctor->is_alone))
        return;
    const char *list =
        variables_find(&machine->variables, doctor->library->interface_variable).value;
    if (ambiguity->has_routable_choice ||
        (first_to_join_nodes(machine) && (!*list || *list == '^')))
        text_add(words, "%s takes %s, with the address %s", doctor->library->name, choice->name,
                 choice->address);
}

static void root_on_loopback(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    struct variable root =
        variables_find(&machine->variables, library_variable(doctor->library, "COMM_ID").chars);
    if (root.name && machine->root_loopback[0] &&
        ((const struct ambiguity *)doctor->subject)->has_many_stacks)
        text_add(words, "%s=%s means %s", root.name, root.value, machine->root_loopback);
}

// Once MPI has joined the nodes, that has done no harm.
static void warn_of_host_name(const struct machine *machine, struct record *record)
{
    if (!machine->host_loopback[0] || !first_to_join_nodes(machine))
        return;
    struct new_finding finding = finding_start_warning(FINDING_INTERFACE);
    text_add(&finding.message,
             "This host's name resolves to %s, the loopback. MPICH may give that address to other "
             "nodes, which then fail to connect.",
             machine->host_loopback);
    text_add(&finding.remedy,
             "Give the name the node's own address in /etc/hosts, or name the interface: mpiexec "
             "-iface %s ...",
             likely_interface(NULL, machine));
    record_add_finding(record, &finding);
}

static void say_fabric(const struct doctor *doctor, int rank, struct text *words)
{
    const struct interface *choice = first_choice(doctor_machine(doctor, rank));
    if (choice && !is_ambiguous(doctor, choice))
        text_add(words, strncmp(choice->name, "ib", 2) == 0 ? "IP over InfiniBand" : "Ethernet");
}

// NCCL prefers ib0, so a node on which that is down ends up on another network.
static void check_one_fabric(const struct doctor *doctor)
{
    struct grouping fabrics = group_by_words(doctor, say_fabric);
    if (fabrics.count > 1) {
        struct new_finding finding = finding_start_warning(FINDING_INTERFACE);
        blame_odd_ones(doctor, &fabrics, &finding);
        text_add(&finding.message, "The ranks set up their communicator over different networks.");
        grouping_tell(doctor, &fabrics, say_fabric, &finding.message);
        text_add(&finding.remedy, "%s", NAME_THE_INTERFACE);
        advise_on_interface(doctor, fabrics.groups[0].ranks[0], &finding.remedy);
        record_add_finding(doctor->record, &finding);
    }
    grouping_free(&fabrics);
}

bool check_interfaces(const struct doctor *doctor)
{
    static const struct check CHECKS[] = {
        {FINDING_INTERFACE, SEVERITY_FAIL, unusable_interface,
         "The library has no interface over which the ranks can reach each other.",
         NAME_THE_INTERFACE, advise_on_interface},
        {FINDING_INTERFACE, SEVERITY_WARN, doubtful_interface,
         "Connections between nodes may be tried over an interface that does not reach them, and "
         "hang.",
         NAME_THE_INTERFACE, advise_on_interface},
        {FINDING_INTERFACE, SEVERITY_WARN, link_local_interface,
         "The library would set up its connections over a link-local address, which is not routed.",
         NAME_THE_INTERFACE, advise_on_interface},
        {FINDING_INTERFACE, SEVERITY_FAIL, root_on_loopback,
         "The ranks are told to meet on the loopback, which other nodes cannot reach.",
         "Unset that variable, or give it the first node's own address. If it holds a name, "
         "correct that name's line in /etc/hosts."},
    };
    struct ambiguity ambiguity = find_ambiguous_addresses(doctor);
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        const struct interface *choice = first_choice(doctor_machine(doctor, rank));
        ambiguity.has_routable_choice |= choice && may_join_nodes(choice);
    }
    if (doctor->is_alone)
        warn_of_host_name(doctor_machine(doctor, 0), doctor->record);
    const struct doctor *about = ABOUT(doctor, &ambiguity);
    bool can_run = doctor_apply(about, CHECKS, COUNT_OF(CHECKS));
    check_one_fabric(about);
    free(ambiguity.claims);
    return can_run;
}

void rules_foresee_mpi_interface(const struct machine *machine, struct record *record)
{
    warn_of_host_name(machine, record);
    for (int i = 0; i < machine->interface_count; i++) {
        const struct interface *interface = &machine->interfaces[i];
        if (!interface->is_for_mpi || !(interface->is_loopback || interface->is_link_local ||
                                        interface_is_local_bridge(interface)))
            continue;
        struct new_finding finding = finding_start_warning(FINDING_INTERFACE);
        text_add(&finding.message,
                 "Open MPI may try to reach other nodes over %s (%s), which %s. That would hang "
                 "its first exchange.",
                 interface->name, interface->address,
                 interface->is_link_local ? "is link-local" : "leads only to this one");
        text_add(&finding.remedy,
                 "%smpirun --mca btl_tcp_if_include %s ... (and drop any btl_tcp_if_exclude)",
                 NAME_THE_INTERFACE, likely_interface(NULL, machine));
        record_add_finding(record, &finding);
        return;
    }
}

void rules_drop_foresight(struct record *record)
{
    for (int i = record->finding_count - 1; i >= 0; i--)
        if (record->findings[i].id == FINDING_INTERFACE)
            record_remove_finding(record, i);
}
