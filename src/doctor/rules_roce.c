// The addresses (GIDs) by which RoCE ports reach each other. A wrong one fails the first connection
// with an error that names no cause, so these come before it, and only warn.
#include "doctor/rules.h"

#include "base/sort.h"

#include <arpa/inet.h>

static const char *const GID_NAMES[] = {
    [GID_EMPTY] = "empty",
    [GID_V1_LINK_LOCAL] = "link-local RoCE v1",
    [GID_V1_IPV6] = "IPv6 RoCE v1",
    [GID_V1_IPV4] = "IPv4 RoCE v1",
    [GID_V2_LINK_LOCAL] = "link-local RoCE v2",
    [GID_V2_IPV6] = "IPv6 RoCE v2",
    [GID_V2_IPV4] = "IPv4 RoCE v2",
};

// One node's presence in one subnet.
struct member {
    uint32_t subnet;
    int node;
};

struct roce {
    struct samples kinds; // of GID, by port
    uint32_t mask;        // of the widest subnet
    struct samples nodes; // how many have an address, by subnet
    int node_count;       // that have any
};

static bool is_in_use(const struct doctor *doctor, int rank, const struct port *port)
{
    return port->is_nearest && port->gid.kind != GID_UNKNOWN && uses_rdma(doctor, rank);
}

static int by_subnet(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->subnet != b->subnet ? ORDER(a->subnet, b->subnet) : a->node - b->node;
}

static void count_members(struct member *members, int count, struct roce *roce)
{
    for (int i = 0; i < count; i++)
        members[i].subnet &= roce->mask;
    if (count > 0)
        qsort(members, (size_t)count, sizeof *members, by_subnet);
    for (int i = 0, nodes = 0; i < count; i++) {
        bool is_last = i + 1 == count || members[i + 1].subnet != members[i].subnet;
        nodes += is_last || members[i + 1].node != members[i].node;
        if (is_last) {
            samples_add(&roce->nodes, members[i].subnet, nodes);
            nodes = 0;
        }
    }
}

static struct roce survey(const struct doctor *doctor)
{
    struct roce roce = {.mask = UINT32_MAX};
    struct member *members = NULL;
    int count = 0;
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        const struct machine *machine = doctor_machine(doctor, rank);
        int earlier = count;
        for (int i = 0; doctor->record->ranks[rank].local_rank == 0 && i < machine->port_count;
             i++) {
            const struct gid *gid = &machine->ports[i].gid;
            if (gid->kind > GID_EMPTY)
                samples_add(&roce.kinds, port_kind(doctor, rank, machine->ports[i].name),
                            gid->kind);
            if (gid->kind != GID_V2_IPV4)
                continue;
            *APPEND(members, count) = (struct member){gid->ipv4, doctor->record->ranks[rank].node};
            if (gid->subnet_bits > 0)
                roce.mask &= UINT32_MAX << (32 - gid->subnet_bits);
        }
        roce.node_count += count > earlier;
    }
    count_members(members, count, &roce);
    samples_reduce(&roce.kinds);
    free(members);
    return roce;
}

static void say_address(const struct gid *gid, struct text *words)
{
    char address[INET_ADDRSTRLEN];
    if (gid->ipv4 && inet_ntop(AF_INET, &(uint32_t){htonl(gid->ipv4)}, address, sizeof address))
        text_add(words, " %s", address);
}

static void unfit_gid(const struct doctor *doctor, int rank, struct text *words)
{
    const struct roce *roce = doctor->subject;
    const struct machine *machine = doctor_machine(doctor, rank);
    for (int i = 0; i < machine->port_count && words->length == 0; i++) {
        const struct port *port = &machine->ports[i];
        const struct gid *gid = &port->gid;
        double usual = samples_usual(&roce->kinds, port_kind(doctor, rank, port->name));
        if (!is_in_use(doctor, rank, port) ||
            (gid->kind != GID_EMPTY && (isnan(usual) || gid->kind == usual)))
            continue;
        text_add(words, "GID %d of %s is %s", gid->index, port->name, GID_NAMES[gid->kind]);
        say_address(gid, words);
        if (gid->kind != GID_EMPTY)
            text_add(words, " where its peers have %s", GID_NAMES[(int)usual]);
        if (gid->best_index == NONE)
            text_add(words, ", and the port has no IPv4 address");
        else if (gid->best_index != gid->index)
            text_add(words, ", and its IPv4 RoCE v2 address is GID %d", gid->best_index);
    }
}

static void advise_on_gid(const struct doctor *doctor, int rank, struct text *remedy)
{
    (void)rank;
    text_add(remedy, "%s, or set it on each node to the index that show_gids gives there.",
             library_variable(doctor->library, "IB_GID_INDEX").chars);
}

// Subnets rightly differ in a routed fabric, so only a port without a gateway is judged.
static void cut_off(const struct doctor *doctor, int rank, struct text *words)
{
    const struct roce *roce = doctor->subject;
    const struct machine *machine = doctor_machine(doctor, rank);
    for (int i = 0; i < machine->port_count && words->length == 0; i++) {
        const struct port *port = &machine->ports[i];
        double nodes = samples_usual(&roce->nodes, port->gid.ipv4 & roce->mask);
        if (!is_in_use(doctor, rank, port) || port->gid.kind != GID_V2_IPV4 ||
            port->gid.subnet_bits == 0 || !(2 * nodes <= roce->node_count))
            continue;
        text_add(words, "%s has", port->name);
        say_address(&port->gid, words);
        text_add(words, "/%d and no gateway, and that subnet holds %g of the %d nodes",
                 port->gid.subnet_bits, nodes, roce->node_count);
    }
}

// Of two halves, neither is the odd one.
static enum blame blame_for_subnets(const struct roce *roce)
{
    for (int i = 0; i < roce->nodes.count; i++)
        if (2 * roce->nodes.list[i].value > roce->node_count)
            return BLAME_UNLESS_ALL;
    return BLAME_NOBODY;
}

void check_roce(const struct doctor *doctor)
{
    // The settings of any other library are not known.
    if (!doctor_spans_nodes(doctor) ||
        !(doctor->library->port_variable || doctor->library == &plain_mpi))
        return;
    struct roce roce = survey(doctor);
    const struct check checks[] = {
        {FINDING_INTERFACE, SEVERITY_WARN, unfit_gid,
         "A RoCE port would use an address (GID) with which it cannot connect to its peers.",
         "Give each RoCE interface an IPv4 address. Then unset ", advise_on_gid},
        {FINDING_INTERFACE, SEVERITY_WARN, cut_off,
         "The RoCE ports are in different subnets, with no route between them.",
         "Put the interfaces of one rail in one subnet, or give each a route through its gateway "
         "(ip route show table all).",
         .blames = blame_for_subnets(&roce)},
    };
    doctor_apply(ABOUT(doctor, &roce), checks, COUNT_OF(checks));
    free(roce.kinds.list);
    free(roce.nodes.list);
}
