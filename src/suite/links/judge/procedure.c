// The scans of one cycle, in the order in which each can build on those before.
#include "suite/links/judge/procedure.h"

#include "record/curves.h"
#include "suite/links/judge/blame.h"
#include "suite/links/judge/entries.h"
#include "suite/links/judge/leaves.h"

#include <limits.h>

// Losses come first between nodes, since they also slow a path and are the better explanation. They
// are counted in the same transfers as the survey of bandwidth.
enum {
    INSIDE,
    INSIDE_LATENCY,
    LOSS,
    BETWEEN,
    LATENCY,
    LOADED_LATENCY,
    UPLINKS, // one for each load
    BISECTION = UPLINKS + 4,
    SCAN_COUNT
};

// The share of its peers' speed under which a path is at fault. Between healthy ranks latency
// differs with sockets and switches, and on a host with where the kernel runs them.
static const double LOSS_SHARE = 0.2, LATENCY_SHARE = 1 / 2.1, HOST_LATENCY_SHARE = 0.25;
static const double LOADED_LATENCY_SHARE = 0.1;

enum { LEAF_PARTNERS = 7 };

// Loss spoils the times by which a size is found to be too small for speed, and needs only packets.
enum { BYTES_TO_SHOW_LOSS = 64 << 10 };

struct procedure {
    struct record *record;
    struct link_settings settings;
    struct cluster ranks, groups[SCAN_COUNT - UPLINKS];
    struct link_scan scans[SCAN_COUNT];
    struct entries entries;
    int64_t bytes[SCOPE_COUNT];
    const char *not_judged[SCOPE_COUNT];
    int current;
};

static struct link_scan *begin_scan(struct procedure *procedure, int which,
                                    const struct cluster *cluster, enum metric metric, double share)
{
    enum link_scope scope = which < LOSS ? SCOPE_INTRA_NODE : SCOPE_INTER_NODE;
    struct link_scan *scan = &procedure->scans[which];
    scan_init(scan, cluster, scope, metric, fmax(procedure->settings.tolerance, 1 - share));
    scan->not_judged = procedure->not_judged[scope];
    scan->work = metric >= METRIC_LATENCY ? 1e-6 : (double)procedure->bytes[scope] / 1e9;
    return scan;
}

static void survey(struct procedure *procedure, struct link_scan *scan, int partners)
{
    plan_survey(scan, &(struct survey){partners, procedure->settings.seeds[scan->scope],
                                       procedure->record->cycles});
    scan_begin_stage(scan);
}

static void inherit_faults(struct link_scan *scan, const struct link_scan *earlier)
{
    const struct cluster *cluster = scan->cluster;
    for (int member = 0; member < cluster->size; member++)
        scan->known.members[member] =
            earlier->known.members[member] || earlier->found.members[member];
    for (int i = 0; i < cluster->record->switch_count * cluster->widest; i++)
        scan->known.uplinks[i] = earlier->known.uplinks[i] || earlier->found.uplinks[i];
}

// A rank that may be slow, though that could not be proved, must not count against its switch.
static void inherit_doubts(struct link_scan *scan, const struct link_scan *earlier)
{
    for (int at = 0; at < 2 * earlier->edge_count; at++) {
        const struct edge *edge = &earlier->edges[at / 2];
        int member = edge->ends[at % 2];
        scan->known.members[member] |= is_suspect(edge) && !is_explained(earlier, edge) &&
                                       !is_cleared_of(earlier, member, edge);
    }
}

// Pings every pair that has met. Under load, half of each round's nodes ping at a time.
static void survey_again(struct link_scan *scan, const struct link_scan *earlier, int parts)
{
    int *part_of = NEW_ARRAY(int, scan->cluster->node_count);
    int *rounds = NEW_ARRAY(int, earlier->edge_count);
    for (int i = 0; i < earlier->edge_count; i++)
        rounds[i] = earlier->edges[i].met_in;
    struct buckets by_round =
        buckets_make(rounds, earlier->earlier_rounds, NULL, earlier->edge_count);
    for (int round = 0; round < earlier->earlier_rounds; round++) {
        for (int i = 0, meetings = 0; i < buckets_count(&by_round, round); i++) {
            const struct edge *old = &earlier->edges[buckets_at(&by_round, round, i)];
            int *part = &part_of[node_of(earlier, old->ends[0])];
            *part = earlier->cluster->members[old->ends[0]].rail == 0 ? meetings++ % parts : *part;
            struct edge *edge = edge_add(scan, old->ends[0], old->ends[1]);
            // A path that loses packets would take long, and show nothing new.
            edge->round = parts > 1 && edge_has_fault(scan, edge, &scan->known)
                              ? NONE
                              : round * parts + *part;
            edge->links[0] = old->links[0];
            edge->links[1] = old->links[1];
        }
    }
    buckets_free(&by_round);
    free(rounds);
    free(part_of);
    scan_begin_stage(scan);
}

static void begin_uplinks(struct procedure *procedure, int which)
{
    const struct link_scan *pairs = &procedure->scans[LOADED_LATENCY];
    struct cluster *leaves = &procedure->groups[which - UPLINKS];
    int below = which == UPLINKS ? INT_MAX : leaves[-1].flows;
    leaves_under_load(leaves, pairs, leaves_next_load(pairs, below, which == BISECTION - 1),
                      procedure->settings.seeds[SCOPE_INTER_NODE]);
    struct link_scan *scan = begin_scan(procedure, which, leaves, METRIC_BANDWIDTH, 1);
    if (leaves->flows == 1)
        scan->not_judged = "one node cannot be told from its switch";
    for (int member = 0; member < leaves->size; member++) {
        for (int flow = 0; flow < leaves->flows; flow++)
            scan->known.members[member] |=
                is_behind_fault(pairs, cluster_flow_rank(leaves, member, flow));
        int rail = leaves->members[member].rail;
        for (const struct link_scan *earlier = &procedure->scans[UPLINKS]; earlier < scan;
             earlier++)
            scan->known.members[member] |=
                rail < earlier->cluster->widest &&
                earlier->found.uplinks[leaf_of(scan, member) * earlier->cluster->widest + rail];
    }
    // There are few leaves, and any two healthy ones must meet.
    survey(procedure, scan,
           procedure->settings.partners > LEAF_PARTNERS ? procedure->settings.partners
                                                        : LEAF_PARTNERS);
}

static void begin(struct procedure *procedure, int which)
{
    const struct link_settings *settings = &procedure->settings;
    const struct cluster *ranks = &procedure->ranks;
    struct link_scan *scans = procedure->scans, *scan = &scans[which];
    switch (which) {
    case INSIDE:
        begin_scan(procedure, which, ranks, METRIC_BANDWIDTH,
                   settings->is_timed_on_host ? 1 - SHARED_MEMORY_MARGIN : 1);
        survey(procedure, scan, settings->partners);
        break;
    case INSIDE_LATENCY:
        begin_scan(procedure, which, ranks, METRIC_LATENCY, 1)->not_judged =
            "it depends on the wiring";
        survey_again(scan, &scans[INSIDE], 1);
        break;
    case LOSS:
        survey(procedure, begin_scan(procedure, LOSS, ranks, METRIC_LOSS, LOSS_SHARE),
               settings->partners);
        survey(procedure, begin_scan(procedure, BETWEEN, ranks, METRIC_BANDWIDTH, 1),
               settings->partners);
        break;
    case BETWEEN:
        inherit_faults(scan, &scans[LOSS]);
        break;
    case LATENCY:
        begin_scan(procedure, which, ranks, METRIC_LATENCY,
                   settings->is_timed_on_host ? HOST_LATENCY_SHARE : LATENCY_SHARE);
        inherit_faults(scan, &scans[BETWEEN]);
        survey_again(scan, &scans[BETWEEN], 1);
        break;
    case LOADED_LATENCY:
        begin_scan(procedure, which, ranks, METRIC_LOADED_LATENCY, LOADED_LATENCY_SHARE);
        inherit_faults(scan, &scans[LATENCY]);
        // It takes two pairs, and transfers that are long enough to be a load.
        if (ranks->node_count >= 4 && !scan->not_judged)
            survey_again(scan, &scans[BETWEEN], 2);
        else
            scan_begin_stage(scan);
        break;
    case BISECTION:
        leaves_in_halves(&procedure->groups[which - UPLINKS], &scans[LOADED_LATENCY]);
        survey(
            procedure,
            begin_scan(procedure, which, &procedure->groups[which - UPLINKS], METRIC_BANDWIDTH, 1),
            1);
        break;
    default:
        inherit_doubts(&scans[LOADED_LATENCY], &scans[BETWEEN]);
        begin_uplinks(procedure, which);
    }
}

struct procedure *procedure_start(struct record *record, const struct link_settings *settings)
{
    struct procedure *procedure = NEW_ARRAY(struct procedure, 1);
    *procedure = (struct procedure){record, *settings};
    cluster_of_ranks(&procedure->ranks, record, settings->seeds[SCOPE_INTER_NODE]);
    procedure->entries = entries_open(record);
    begin(procedure, INSIDE);
    return procedure;
}

void procedure_free(struct procedure *procedure)
{
    for (int i = 0; i < SCAN_COUNT; i++)
        scan_free(&procedure->scans[i]);
    cluster_free(&procedure->ranks);
    for (size_t i = 0; i < COUNT_OF(procedure->groups); i++)
        cluster_free(&procedure->groups[i]);
    free(procedure->entries.earlier);
    free(procedure);
}

bool procedure_next_round(struct procedure *procedure, struct link_round *round,
                          struct link_order *orders)
{
    while (!scan_next_round(&procedure->scans[procedure->current], round, orders)) {
        if (procedure->current == SCAN_COUNT - 1)
            return false;
        begin(procedure, ++procedure->current);
    }
    return true;
}

// Most of the time goes on the two surveys of bandwidth.
double procedure_share_done(const struct procedure *procedure)
{
    int current = procedure->current, scopes = 1 + (procedure->ranks.node_count > 1);
    const struct link_scan *scan = &procedure->scans[current];
    double within = current != INSIDE && current != LOSS ? 1
                    : scan->stage > STAGE_SURVEY         ? 1
                                                         : (double)scan->round / scan->rounds;
    return (0.8 * within + (current >= LOSS)) / scopes;
}

void procedure_set_size(struct procedure *procedure, enum link_scope scope, int64_t bytes,
                        const char *not_judged)
{
    procedure->bytes[scope] = bytes;
    procedure->not_judged[scope] = not_judged;
    for (int i = procedure->current; i <= (scope == SCOPE_INTRA_NODE ? INSIDE : BETWEEN); i++) {
        procedure->scans[i].work = (double)bytes / 1e9;
        procedure->scans[i].not_judged =
            i == LOSS && bytes >= BYTES_TO_SHOW_LOSS ? NULL : not_judged;
    }
}

static void take(struct procedure *procedure, int which, const struct link_reading *readings)
{
    struct link_scan *scan = &procedure->scans[which];
    scan_take(scan, readings);
    if (which != LOSS && which < UPLINKS && scan->stage != STAGE_ALONE)
        entries_update(&procedure->entries, scan, procedure->bytes[scan->scope]);
}

void procedure_take(struct procedure *procedure, const struct link_reading *readings)
{
    if (procedure->current == LOSS && procedure->scans[LOSS].stage == STAGE_SURVEY)
        take(procedure, BETWEEN, readings);
    take(procedure, procedure->current, readings);
}

void procedure_judge(struct procedure *procedure)
{
    struct record *record = procedure->record;
    struct link_scan *scans = procedure->scans;
    link_history_review(record, scans, UPLINKS);
    for (int i = LOSS; i < UPLINKS; i++) {
        // What a finding has named accounts for all its slow pairs, in every scan.
        if (i > LOSS)
            inherit_faults(&scans[i], &scans[i - 1]);
        report_ranks_and_nodes(record, i == BETWEEN ? &scans[INSIDE] : NULL, &scans[i]);
        report_switches(record, &scans[i]);
    }
    report_paths(record, &scans[INSIDE]);
    for (int i = LOSS; i < LOADED_LATENCY; i++) {
        inherit_faults(&scans[i], &scans[LOADED_LATENCY]);
        // A host goes on resending to a lossy node while it is measured with its next partner.
        if (i != LOSS || !memchr(scans[LOSS].found.members, true, (size_t)record->rank_count))
            report_paths(record, &scans[i]);
    }
    for (int i = UPLINKS; i < BISECTION; i++) {
        report_switches(record, &scans[i]);
        report_uplink_figures(record, &scans[i]);
    }
    if (scans[BISECTION].cluster->node_count == 2)
        record->bisection_gb_s = group_speed(&scans[BISECTION], 0);
    for (int i = 0; i < UPLINKS; i++)
        entries_set_statuses(record, &scans[i]);
    entries_set_coverage(record, &scans[INSIDE]);
    entries_set_coverage(record, &scans[BETWEEN]);
}
