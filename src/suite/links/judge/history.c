// Slow findings across the cycles of a soak: a confirmed fault that goes away is flaky.
#include "suite/links/judge/blame.h"

static bool names(const struct finding *finding, int rank)
{
    for (int i = 0; i < finding->rank_count; i++)
        if (finding->ranks[i] == rank)
            return true;
    return false;
}

// Whether every pair of these ranks that was once slow has now been measured at the usual speed.
// Half the margin, so that a fault which hovers at the tolerance does not count as gone.
static bool has_recovered(const struct record *record, const struct link_scan *scans, int count,
                          const struct finding *finding)
{
    int recovered = 0;
    for (int at = 0; at < finding->rank_count * count; at++) {
        const struct link_scan *scan = &scans[at % count];
        int rank = finding->ranks[at / count];
        EACH_EDGE_OF (scan, rank, edge) {
            bool is_its_own =
                finding->id != FINDING_SLOW_LINK || names(finding, edge_other_end(edge, rank));
            if (!is_its_own || scan->not_judged || edge->links[0] == NONE ||
                (record->links[edge->links[0]].status != LINK_SLOW &&
                 record->links[edge->links[1]].status != LINK_SLOW))
                continue;
            if (edge->verdict != EDGE_FINE || edge->first_verdict > EDGE_FINE ||
                !(relative_speed(edge) >= 1 - scan->margin / 2 || scan->metric != METRIC_BANDWIDTH))
                return false;
            recovered++;
        }
    }
    return recovered > 0;
}

void link_history_review(struct record *record, const struct link_scan *scans, int count)
{
    for (int i = record->finding_count - 1; i >= 0; i--) {
        const struct finding *old = &record->findings[i];
        bool is_slow = old->id == FINDING_SLOW_RANK || old->id == FINDING_SLOW_NODE ||
                       old->id == FINDING_SLOW_LINK;
        if (!is_slow || old->test != TEST_LINKS || !has_recovered(record, scans, count, old))
            continue;
        struct new_finding finding = finding_start(FINDING_FLAKY, TEST_LINKS);
        finding.names_a_path = old->names_a_path;
        finding.first_cycle = old->first_cycle;
        finding.last_cycle = old->last_cycle;
        for (int k = 0; k < old->rank_count; k++)
            finding_blame(&finding, old->ranks[k]);
        text_add(&finding.message,
                 "%s In cycle %" PRId64 " it was normal, so the fault comes and goes.",
                 old->message, record->cycles + 1);
        text_add(&finding.remedy, "%s", FLAKY_REMEDY);
        record_remove_finding(record, i);
        link_history_add(record, &finding);
    }
}

void link_history_add(struct record *record, struct new_finding *finding)
{
    for (int i = 0; i < record->finding_count && finding->rank_count > 0; i++) {
        struct finding *old = &record->findings[i];
        if (old->id != FINDING_FLAKY)
            continue;
        // A flaky rank also explains a slow path that ends at it.
        int named = 0;
        for (int k = 0; k < finding->rank_count; k++)
            named += names(old, finding->ranks[k]);
        if (old->names_a_path
                ? finding->names_a_path && named == finding->rank_count
                : named == finding->rank_count || (finding->names_a_path && named > 0)) {
            old->last_cycle = record->cycles + 1;
            finding_discard(finding);
            return;
        }
    }
    record_add_finding(record, finding);
}
