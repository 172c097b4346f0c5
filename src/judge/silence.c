#include "judge/silence.h"

#include "base/alloc.h"

#include <stdlib.h>

static const char CHECK_THE_PROCESS[] =
    "Check whether the process was stopped or killed on its node (ps, dmesg).";

static bool is_silent(const struct court *court, int rank)
{
    return court->was_probed[rank] && !court->was_heard[rank];
}

static void suspect_own_node(struct court *court)
{
    int judge = court->inquest->judge;
    struct draft draft = court_open_finding(court, FINDING_HANG);
    draft.names_a_path = true; // the fault may lie beyond its port
    for (int rank = 0; court->record->ranks[judge].node != NONE && rank < court->size; rank++)
        if (record_same_node(court->record, rank, judge))
            draft_blame(&draft, rank);
    court_accuse(court, &draft, "cut off from every other node, unless the whole network is down",
                 "Check that node's network port and cable, and then its switch.");
}

// The judge hears nobody beyond its own node, and its kernel is not heard either.
static bool judge_isolation(struct court *court)
{
    const struct record *record = court->record;
    int judge = court->inquest->judge;
    if (!court->said[judge].network_is_silent)
        return false;
    struct paths paths = {0};
    int first_silent = NONE;
    bool is_isolated = true, is_one_node = true;
    for (int rank = 0; rank < court->size; rank++) {
        if (rank == judge || record_same_node(record, rank, judge))
            continue;
        is_isolated &= !court->was_heard[rank];
        if (is_silent(court, rank)) {
            paths_add(&paths, record, judge, rank);
            first_silent = first_silent == NONE ? rank : first_silent;
            is_one_node &= rank == first_silent || record_same_node(record, rank, first_silent);
        }
    }
    is_isolated &= paths.count > 0;
    if (is_isolated && is_one_node)
        court_file_dead_links(court, &paths,
                              "the network acknowledges nothing, so either the link is cut "
                              "or the far node is down");
    else if (is_isolated)
        suspect_own_node(court);
    free(paths.all);
    return is_isolated;
}

// Whether each node has a rank that was heard. The caller frees it.
static bool *reached_nodes(const struct court *court)
{
    bool *is_reached = NEW_ARRAY(bool, court->size);
    for (int rank = 0; rank < court->size; rank++)
        if (court->was_heard[rank] && court->record->ranks[rank].node != NONE)
            is_reached[court->record->ranks[rank].node] = true;
    return is_reached;
}

static void report_split(struct court *court, const int *silent, int count, int heard)
{
    struct draft draft = court_open_finding(court, FINDING_HANG);
    text_add(&draft.message, "No answer came from ");
    record_name_ranks(court->record, &draft.message, silent, count);
    text_add(&draft.message, ". Only %d rank%s answered, counting ", heard, plural(heard));
    record_name_rank(court->record, &draft.message, court->inquest->judge);
    text_add(&draft.message, ", which reports. Either side may be the one that is cut off, so "
                             "nobody is named.");
    text_add(&draft.remedy, "%s",
             court->record->nodes == 1
                 ? CHECK_THE_PROCESS
                 : "Check that the silent nodes are up, and then the ports and switches between "
                   "them and the reporting rank's node.");
    court_file(court, &draft);
    for (int i = 0; i < count; i++)
        court->is_explained[silent[i]] = true;
}

// A minority that hears nobody else is as likely to be cut off as the majority is to be dead. Its
// word then holds only against ranks of its own nodes, and only if there are two to give it.
bool judge_silence(struct court *court)
{
    if (judge_isolation(court))
        return true;
    int heard = 0, silent = 0;
    for (int rank = 0; rank < court->size; rank++) {
        heard += court->was_heard[rank];
        silent += is_silent(court, rank);
    }
    bool *is_reached = reached_nodes(court);
    int *doubtful = NEW_ARRAY(int, silent);
    int doubtful_count = 0;
    bool are_nodes_up = true;
    struct draft draft = court_open_finding(court, FINDING_HANG);
    for (int rank = 0; rank < court->size; rank++) {
        if (!is_silent(court, rank))
            continue;
        int node = court->record->ranks[rank].node;
        bool is_node_up = node != NONE && is_reached[node];
        are_nodes_up &= is_node_up;
        if (silent == 1 || silent < heard || (heard > 1 && is_node_up))
            draft_blame(&draft, rank);
        else
            doubtful[doubtful_count++] = rank;
    }
    court_accuse(court, &draft, "silent to every rank that asked",
                 are_nodes_up
                     ? CHECK_THE_PROCESS
                     : "Check that the node is up and on the network, and whether the process was "
                       "stopped or killed there (ps, dmesg).");
    if (doubtful_count > 0)
        report_split(court, doubtful, doubtful_count, heard);
    free(doubtful);
    free(is_reached);
    return false;
}

static const struct probe *probe_from(const struct testimony *said, int rank)
{
    for (int i = 0; i < said->probe_count; i++)
        if (said->probes[i].rank == rank)
            return &said->probes[i];
    return NULL;
}

// One side's silence could be mere load, so the other side must bear it out.
static bool is_cut(const struct court *court, int from, int to)
{
    const struct probe *back = probe_from(&court->said[to], from);
    return back && !back->answered && from < to;
}

void judge_cuts(struct court *court)
{
    struct paths paths = {0};
    for (int rank = 0; rank < court->size; rank++) {
        const struct testimony *said = &court->said[rank];
        for (int i = 0; i < said->probe_count; i++)
            if (!said->probes[i].answered && is_cut(court, rank, said->probes[i].rank))
                paths_add(&paths, court->record, rank, said->probes[i].rank);
    }
    court_file_dead_links(court, &paths, "both answer other ranks, but not each other");
    free(paths.all);
}
