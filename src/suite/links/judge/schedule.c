// Who meets whom in the survey. The number of rounds depends on the partners asked for and on the
// size of a node or a rack, never on the size of the cluster.
#include "suite/links/judge/scan.h"

#include "base/hash.h"
#include "measure/judge/pairing.h"

enum { MOST_EXTRA_ROUNDS = 4 };

static void meet(struct link_scan *scan, int member, int other, int round)
{
    edge_add(scan, member, other)->round = round;
    scan->rounds = round >= scan->rounds ? round + 1 : scan->rounds;
}

// Each cycle of a soak takes the next rounds of a tournament, and so in time meets every pair.
static void plan_tournament(struct link_scan *scan, const struct survey *survey, const int *members,
                            int count)
{
    if (count < 2)
        return;
    int available = tournament_rounds(count);
    int rounds = survey->partners >= count - 1 ? available : survey->partners + count % 2;
    for (int round = 0; round < rounds; round++) {
        int chosen = (int)((survey->cycle * rounds + round) % available);
        for (int i = 0; i < count; i++) {
            int partner = tournament_partner(count, chosen, i);
            if (partner > i)
                meet(scan, members[i], members[partner], round);
        }
    }
}

static void plan_nodes(struct link_scan *scan, const struct survey *survey)
{
    const struct cluster *cluster = scan->cluster;
    for (int node = 0; node < cluster->node_count; node++) {
        int width = cluster_width(cluster, node), *members = shuffled(width, survey->seed);
        for (int i = 0; i < width; i++)
            members[i] = cluster_member(cluster, node, members[i]);
        plan_tournament(scan, survey, members, width);
        scan->possible_pairs += (int64_t)width * (width - 1) / 2;
        free(members);
    }
}

static void plan_cells(struct link_scan *scan, const struct survey *survey)
{
    const struct cluster *cluster = scan->cluster;
    int *members = NEW_ARRAY(int, cluster->node_count);
    for (int rail = 0; rail < cluster->widest; rail++) {
        int64_t on_rail = 0;
        for (int cell = 0; cell < cluster->cell_count; cell++) {
            int count = 0;
            for (int i = 0; i < buckets_count(&cluster->by_cell, cell); i++) {
                members[count] =
                    cluster_member(cluster, buckets_at(&cluster->by_cell, cell, i), rail);
                count += members[count] != NONE;
            }
            plan_tournament(scan, survey, members, count);
            on_rail += count;
        }
        scan->possible_pairs += on_rail * (on_rail - 1) / 2;
    }
    free(members);
}

// How many of each cell's nodes must meet another cell's. Inside an NVLink domain no NIC is used,
// so there it takes them all.
static int64_t crossings_wanted(const struct cluster *cluster, int partners, int *largest)
{
    // Two cells have no peers, and are judged on these pairs alone.
    int64_t wanted = cluster->cell_count == 2 ? 2 * (int64_t)partners : partners;
    for (int cell = 0; cell < cluster->cell_count; cell++) {
        int size = buckets_count(&cluster->by_cell, cell);
        int first = cluster_member(cluster, buckets_at(&cluster->by_cell, cell, 0), 0);
        if (cluster->record->ranks[cluster->members[first].rank].domain != NONE && size > wanted)
            wanted = size;
        *largest = size > *largest ? size : *largest;
    }
    return wanted;
}

static void meet_nodes(struct link_scan *scan, int node, int other, int round)
{
    const struct cluster *cluster = scan->cluster;
    if (edge_between(scan, cluster_member(cluster, node, 0), cluster_member(cluster, other, 0)))
        return;
    for (int rail = 0; rail < cluster_width(cluster, node) && rail < cluster_width(cluster, other);
         rail++)
        meet(scan, cluster_member(cluster, node, rail), cluster_member(cluster, other, rail),
             round);
}

// One node of each cell at a time, so that no two pairs share an uplink.
static void plan_crossings(struct link_scan *scan, const struct survey *survey)
{
    const struct cluster *cluster = scan->cluster;
    const struct buckets *by_cell = &cluster->by_cell;
    int cells = cluster->cell_count, available = tournament_rounds(cells), largest = 1;
    int64_t rounds = crossings_wanted(cluster, survey->partners, &largest);
    int64_t for_all = (int64_t)available * largest * largest;
    rounds += cells % 2 * ((rounds + cells - 2) / (cells - 1)); // each sits one out in turn
    bool meets_all = rounds >= for_all;
    int *order = shuffled(cells, ~survey->seed), *visits = NEW_ARRAY(int, cells);
    for (int cell = 0; cell < cells; cell++)
        visits[cell] =
            drawn(hash_number(survey->seed, (uint64_t)survey->cycle), (uint64_t)cell, largest);
    for (int round = 0, first = scan->rounds; round < (meets_all ? for_all : rounds); round++) {
        int chosen = (int)((survey->cycle * rounds + round) % available), lap = round / available;
        for (int i = 0; i < cells; i++) {
            int partner = tournament_partner(cells, chosen, i);
            if (partner > i)
                meet_nodes(scan,
                           buckets_at(by_cell, order[i], meets_all ? lap % largest : visits[i]++),
                           buckets_at(by_cell, order[partner],
                                      meets_all ? lap / largest : visits[partner]++),
                           first + round);
        }
    }
    free(order);
    free(visits);
}

// Where nodes differ in width, a rank may have nobody on its rail. It gets one partner on another
// node, which shows at least that its path is alive.
static void plan_lone_members(struct link_scan *scan)
{
    int size = scan->cluster->size, first_round = scan->rounds, paired = scan->edge_count;
    for (int member = 0, turn = 0; member < size && paired > 0; member++) {
        if (scan->first_edge[member] != NONE)
            continue;
        // The edges are linked from the latest back, so this finds who had a partner before.
        for (bool is_found = false; !is_found; turn++) {
            int other = turn % size;
            EACH_EDGE_OF (scan, other, edge)
                is_found =
                    edge - scan->edges < paired && node_of(scan, other) != node_of(scan, member);
            if (is_found)
                meet(scan, member, other, first_round + turn / size);
        }
        scan->possible_pairs++;
    }
}

// A fault that comes and goes shows only if its pairs meet again.
static void plan_earlier_slow_pairs(struct link_scan *scan)
{
    const struct record *record = scan->cluster->record;
    int *busy_until = NEW_ARRAY(int, scan->cluster->size), first_round = scan->rounds;
    for (const struct link *link = record->links; link < END_OF(record->links, record->link_count);
         link++) {
        const int *ends = link->ranks;
        if (link->status != LINK_SLOW || link->scope != (int)scan->scope ||
            edge_between(scan, ends[0], ends[1]))
            continue;
        int round = busy_until[ends[busy_until[ends[1]] > busy_until[ends[0]]]];
        if (round < MOST_EXTRA_ROUNDS) {
            meet(scan, ends[0], ends[1], first_round + round);
            busy_until[ends[0]] = busy_until[ends[1]] = round + 1;
        }
    }
    free(busy_until);
}

void plan_survey(struct link_scan *scan, const struct survey *survey)
{
    if (scan->scope == SCOPE_INTRA_NODE)
        plan_nodes(scan, survey);
    else
        plan_cells(scan, survey);
    if (scan->scope == SCOPE_INTER_NODE && scan->cluster->cell_count > 1)
        plan_crossings(scan, survey);
    if (scan->scope == SCOPE_INTER_NODE && !scan->cluster->ranks)
        plan_lone_members(scan);
    if (!scan->cluster->ranks)
        plan_earlier_slow_pairs(scan);
    scan->rounds = 0; // until the stage begins
}
