// What became of the network ports during the tests.
#include "doctor/rules.h"

// A node's ranks share its ports, and each has read them at its own moments.
static struct port_errors *merge_by_node(const struct doctor *doctor)
{
    struct port_errors *nodes = NEW_ARRAY(struct port_errors, doctor->record->nodes);
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        const struct port_errors *own = &doctor->facts[rank].port_errors;
        struct port_errors *node = &nodes[doctor->record->ranks[rank].node];
        unsigned use = uses_rdma(doctor, rank) ? USED_FOR_RDMA : USED_FOR_TCP;
        node->read_uses |= own->read_uses & use;
        node->seconds = fmax(node->seconds, own->seconds);
        for (int i = 0; i < own->count; i++)
            if (own->changes[i].uses & use &&
                (port_counters[own->changes[i].counter].finding == FINDING_LOSSY_LINK ||
                 !asks_for_sockets(doctor, rank)))
                port_errors_add(node, &own->changes[i]);
    }
    return nodes;
}

static const struct port_errors *errors_of_node(const struct doctor *doctor, int rank)
{
    return (const struct port_errors *)doctor->subject + doctor->record->ranks[rank].node;
}

static void say_change(const struct counter_change *change, struct text *words)
{
    text_add_item(words, ", ", "%s of %s ", basename(port_counters[change->counter].file),
                  change->port);
    if (change->kind == GROWTH_UNKNOWN)
        text_add(words, "is unknown (%s)", change->is_full ? "full" : "reset or unreadable");
    else
        text_add(words, "grew by %s%" PRId64, change->is_full ? "at least " : "", change->growth);
}

static void say_changes(const struct doctor *doctor, int rank, struct text *words)
{
    const struct port_errors *errors = errors_of_node(doctor, rank);
    for (int i = 0; i < errors->count; i++)
        say_change(&errors->changes[i], words);
    if (errors->count == 0 && errors->read_uses)
        text_add(words, "none");
}

static void say_excess(const struct port_errors *errors, enum finding_id id, struct text *words)
{
    for (int i = 0; i < errors->count; i++)
        if (errors->changes[i].kind == GROWTH_PAST_LIMIT &&
            port_counters[errors->changes[i].counter].finding == id)
            say_change(&errors->changes[i], words);
}

static void went_down(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    say_excess(errors_of_node(doctor, rank), FINDING_PORT_HEALTH, words);
    for (int i = 0; i < machine->port_count; i++)
        if (doctor->facts[rank].dropped_ports >> i & 1 && machine->ports[i].is_wanted &&
            !asks_for_sockets(doctor, rank))
            text_add_item(words, ", ", "%s is down", machine->ports[i].name);
}

static void counted_errors(const struct doctor *doctor, int rank, struct text *words)
{
    const struct port_errors *errors = errors_of_node(doctor, rank);
    say_excess(errors, FINDING_LOSSY_LINK, words);
    if (words->length > 0)
        text_add(words, " in %.0f s", ceil(errors->seconds));
}

// A fault that most of several nodes show is likelier to lie in what they share.
static void blame_unless_most(const struct doctor *doctor, const struct check *own,
                              const char *shared_headline)
{
    struct grouping faults = group_by_words(doctor, own->fault);
    int nodes = grouping_nodes(doctor, &faults);
    grouping_free(&faults);
    const struct check shared = {
        own->id,
        own->severity,
        own->fault,
        shared_headline,
        "Look at the switches' logs and error counters: a switch may have restarted, or be passing "
        "on the damaged frames of one bad cable.",
        .blames = BLAME_NOBODY};
    doctor_apply(doctor, nodes > 1 && 2 * nodes > doctor->record->nodes ? &shared : own, 1);
}

void check_ports_after_tests(const struct doctor *doctor)
{
    static const struct check DOWN = {FINDING_PORT_HEALTH, SEVERITY_FAIL, went_down,
                                      "An RDMA port went down during the tests.", SEE_TO_THE_PORT};
    static const struct check LOSSY = {
        FINDING_LOSSY_LINK, SEVERITY_FAIL, counted_errors,
        "A network port counted more errors during the run than a healthy link does."};
    if (!record_uses_nics(doctor->record))
        return;
    struct port_errors *nodes = merge_by_node(doctor);
    const struct doctor *about = ABOUT(doctor, nodes);
    list_fact(about, "port errors", say_changes, "unknown");
    blame_unless_most(about, &DOWN,
                      "RDMA ports of most nodes went down during the tests, so no node is named.");
    blame_unless_most(about, &LOSSY,
                      "The ports of most nodes counted more errors during the run than a healthy "
                      "link does, so no node is named.");
    free(nodes);
}
