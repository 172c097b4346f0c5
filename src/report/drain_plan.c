#include "report/drain_plan.h"

#include "report/peers.h"

// One cause can show as any of these. Every other kind of fault has evidence of its own.
static const finding_set SLOWNESS = FINDING_SET(SLOW_RANK) | FINDING_SET(SLOW_NODE) |
                                    FINDING_SET(FLAKY) | FINDING_SET(BELOW_CRITERIA) |
                                    FINDING_SET(REGRESSION);

static finding_set find_shared(const struct drain_plan *plan)
{
    finding_set shared = 0;
    for (int id = 0; id < FINDING_COUNT; id++) {
        finding_set alike = SLOWNESS & FINDING_BIT(id) ? SLOWNESS : FINDING_BIT(id);
        int count = 0;
        for (int i = 0; i < plan->bad_count; i++)
            count += (plan->bad[i].signs & alike) != 0;
        shared |= count > 1 && 4 * (int64_t)count > plan->judgement.count ? alike : 0;
    }
    return shared;
}

// sinfo -R shows 20 columns, so the device and the figure come first.
static void describe(struct bad_node *bad, const struct peers *peers, const struct finding *finding,
                     int rank, bool is_only_rank)
{
    static const double CLEARLY_BEHIND = 0.95;
    struct label device = label_device(peers->run, rank);
    bool is_slow = finding_exit_codes[finding->id] == EXIT_SLOW;
    bool names_device = is_only_rank && peers->run->ranks[rank].device.is_present;
    if (names_device && bad->detail.length == 0)
        text_add(&bad->detail, "%s %s", device.chars, finding_names[finding->id]);
    for (int figure = 0; is_slow && figure < FIGURE_COUNT; figure++) {
        double share = peers_share(peers, rank, figure);
        if (figure_kinds[figure].test != finding->test ||
            !(share < fmin(bad->share, CLEARLY_BEHIND)))
            continue;
        bad->share = share;
        text_free(&bad->detail);
        text_add(&bad->detail, "%s %s %s vs %s", names_device ? device.chars : "slow",
                 label_figure(peers->of_rank[rank][figure]).chars, figure_kinds[figure].unit,
                 label_figure(peers->typical[figure]).chars);
    }
}

static void describe_faults(const struct run_nodes *run, struct bad_node *by_node)
{
    const struct record *record = run->record;
    struct peers peers = {0};
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        const int *ranks = finding->ranks;
        for (int k = 0; k < finding->rank_count; k++) {
            if (!run_convicts(run, finding, ranks[k]))
                continue;
            if (!peers.run)
                peers = peers_of(record);
            const struct node_run *node = run->of_rank[ranks[k]];
            bool is_only_rank =
                (k == 0 || run->of_rank[ranks[k - 1]] != node) &&
                (k + 1 == finding->rank_count || run->of_rank[ranks[k + 1]] != node);
            describe(&by_node[node->node], &peers, finding, ranks[k], is_only_rank);
        }
    }
    peers_free(&peers);
}

static void find_bad_nodes(struct drain_plan *plan, finding_set standing)
{
    const struct node_judgement *judgement = &plan->judgement;
    plan->bad = NEW_ARRAY(struct bad_node, judgement->count);
    for (int i = 0; i < judgement->count; i++)
        plan->bad[i] = (struct bad_node){&judgement->nodes[i], .share = INFINITY};
    for (const struct run_nodes *run = judgement->runs;
         run < END_OF(judgement->runs, judgement->run_count); run++) {
        for (const struct node_run *node = run->list; node < END_OF(run->list, run->count); node++)
            plan->bad[node->node].signs |= node->excused & judgement->nodes[node->node].reasons;
        for (int exemption = 0; exemption < EXEMPTION_COUNT; exemption++)
            plan->exempt[exemption] |= run->exempt[exemption] & standing;
        plan->excuses |= run->excuses;
        describe_faults(run, plan->bad);
    }
    for (int i = 0; i < judgement->count; i++) {
        struct bad_node bad = plan->bad[i];
        bad.signs |= bad.node->verdict == NODE_REJECT ? bad.node->reasons : 0;
        if (bad.signs && bad.node->name[0])
            plan->bad[plan->bad_count++] = bad;
        else
            text_free(&bad.detail);
    }
}

struct drain_plan drain_decide(const struct record *record)
{
    struct drain_plan plan = {nodes_judge(record), .limit = NONE};
    find_bad_nodes(&plan, record_findings(record, SEVERITY_INFO));
    double limit = record->drain_limit.count != NONE
                       ? (double)record->drain_limit.count
                       : record->drain_limit.percent * plan.judgement.count / 100;
    if (isnan(limit))
        plan.shared = find_shared(&plan);
    else
        plan.limit = (int)fmax(fmin(limit, plan.judgement.count), 0);
    for (int i = 0; i < plan.bad_count; i++)
        plan.faulty_count += plan.bad[i].node->verdict == NODE_REJECT;
    for (struct bad_node *bad = plan.bad; bad < END_OF(plan.bad, plan.bad_count); bad++) {
        bad->is_drained = bad->node->verdict == NODE_REJECT && bad->node->reasons & ~plan.shared &&
                          (plan.limit == NONE || plan.faulty_count <= plan.limit);
        plan.drained_count += bad->is_drained;
    }
    return plan;
}

void drain_plan_free(struct drain_plan *plan)
{
    for (int i = 0; i < plan->bad_count; i++)
        text_free(&plan->bad[i].detail);
    free(plan->bad);
    node_judgement_free(&plan->judgement);
    *plan = (struct drain_plan){0};
}
