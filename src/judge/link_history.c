#include "judge/link_history.h"

#include "judge/link_edges.h"

#include <inttypes.h>

static bool names(const struct finding *finding, int rank)
{
    for (int i = 0; i < finding->rank_count; i++)
        if (finding->ranks[i] == rank)
            return true;
    return false;
}

// Whether every pair of these ranks that was once slow has now been measured at the usual speed.
// Half the margin, so that a fault which hovers at the tolerance does not count as gone.
static bool has_recovered(const struct record *record, const struct link_study *studies,
                          const struct finding *finding)
{
    int recovered = 0;
    for (int at = 0; at < finding->rank_count * SCOPE_COUNT; at++) {
        const struct link_study *study = &studies[at % SCOPE_COUNT];
        int rank = finding->ranks[at / SCOPE_COUNT];
        EACH_EDGE_OF (study, rank, edge) {
            bool is_its_own =
                finding->id != FINDING_SLOW_LINK || names(finding, edge_other_end(edge, rank));
            if (!is_its_own || edge->links[0] == NONE ||
                (record->links[edge->links[0]].status != LINK_SLOW &&
                 record->links[edge->links[1]].status != LINK_SLOW))
                continue;
            if (edge->is_suspect || !(edge_standing(study, edge) >= 1 - study->margin / 2))
                return false;
            recovered++;
        }
    }
    return recovered > 0;
}

void link_history_review(struct record *record, const struct link_study studies[SCOPE_COUNT])
{
    for (int i = record->finding_count - 1; i >= 0; i--) {
        const struct finding *finding = &record->findings[i];
        bool is_slow = finding->id == FINDING_SLOW_RANK || finding->id == FINDING_SLOW_NODE ||
                       finding->id == FINDING_SLOW_LINK;
        if (!is_slow || finding->test != TEST_LINKS || !has_recovered(record, studies, finding))
            continue;
        struct draft draft = draft_finding(FINDING_FLAKY, TEST_LINKS);
        draft.names_a_path = finding->names_a_path;
        draft.first_cycle = finding->first_cycle;
        draft.last_cycle = finding->last_cycle;
        for (int k = 0; k < finding->rank_count; k++)
            draft_blame(&draft, finding->ranks[k]);
        text_add(&draft.message,
                 "%s In cycle %" PRId64 " it was normal, so the fault comes and goes.",
                 finding->message, record->cycles + 1);
        text_add(&draft.remedy, "%s", FLAKY_REMEDY);
        record_remove_finding(record, i);
        link_history_add(record, &draft);
    }
}

void link_history_add(struct record *record, struct draft *draft)
{
    for (int i = 0; i < record->finding_count && draft->rank_count > 0; i++) {
        struct finding *finding = &record->findings[i];
        if (finding->id != FINDING_FLAKY)
            continue;
        // A flaky rank also explains a slow path that ends at it.
        int named = 0;
        for (int k = 0; k < draft->rank_count; k++)
            named += names(finding, draft->ranks[k]);
        if (finding->names_a_path
                ? draft->names_a_path && named == draft->rank_count
                : named == draft->rank_count || (draft->names_a_path && named > 0)) {
            finding->last_cycle = record->cycles + 1;
            draft_discard(draft);
            return;
        }
    }
    record_add_finding(record, draft);
}
