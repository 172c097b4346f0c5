#include "hang/judge/diagnosis.h"

#include "hang/judge/dead_paths.h"

static const char CHECK_THE_PROCESS[] =
    "Check whether the process was stopped or killed on its node (ps, dmesg).";

static bool is_silent(const struct diagnosis *diagnosis, int rank)
{
    return diagnosis->was_probed[rank] && !diagnosis->was_heard[rank];
}

static void suspect_own_node(struct diagnosis *diagnosis)
{
    int reporter = diagnosis->job_state->reporter;
    struct new_finding finding = diagnosis_start_finding(diagnosis, FINDING_HANG);
    finding.names_a_path = true; // the fault may lie beyond its port
    for (int rank = 0; diagnosis->record->ranks[reporter].node != NONE && rank < diagnosis->size;
         rank++)
        if (record_same_node(diagnosis->record, rank, reporter))
            finding_blame(&finding, rank);
    diagnosis_blame(diagnosis, &finding,
                    "cut off from every other node, unless the whole network is down",
                    "Check that node's network port and cable, and then its switch.");
}

// The reporter hears nobody beyond its own node, and its kernel is not heard either.
static bool judge_isolation(struct diagnosis *diagnosis)
{
    const struct record *record = diagnosis->record;
    int reporter = diagnosis->job_state->reporter;
    if (!diagnosis->states[reporter].network_is_silent)
        return false;
    struct paths paths = {0};
    int first_silent = NONE;
    bool is_isolated = true, is_one_node = true;
    for (int rank = 0; rank < diagnosis->size; rank++) {
        if (rank == reporter || record_same_node(record, rank, reporter))
            continue;
        is_isolated &= !diagnosis->was_heard[rank];
        if (is_silent(diagnosis, rank)) {
            paths_add(&paths, record, reporter, rank);
            first_silent = first_silent == NONE ? rank : first_silent;
            is_one_node &= rank == first_silent || record_same_node(record, rank, first_silent);
        }
    }
    is_isolated &= paths.count > 0;
    if (is_isolated && is_one_node)
        diagnosis_add_dead_links(diagnosis, &paths,
                                 "the network acknowledges nothing, so either the link is cut "
                                 "or the far node is down");
    else if (is_isolated)
        suspect_own_node(diagnosis);
    free(paths.all);
    return is_isolated;
}

// Whether each node has a rank that was heard. The caller frees it.
static bool *reached_nodes(const struct diagnosis *diagnosis)
{
    bool *is_reached = NEW_ARRAY(bool, diagnosis->size);
    for (int rank = 0; rank < diagnosis->size; rank++)
        if (diagnosis->was_heard[rank] && diagnosis->record->ranks[rank].node != NONE)
            is_reached[diagnosis->record->ranks[rank].node] = true;
    return is_reached;
}

static void report_split(struct diagnosis *diagnosis, const int *silent, int count, int heard)
{
    struct new_finding finding = diagnosis_start_finding(diagnosis, FINDING_HANG);
    text_add(&finding.message, "No answer came from ");
    record_name_ranks(diagnosis->record, &finding.message, silent, count);
    text_add(&finding.message, ". Only %d rank%s answered, counting ", heard, plural(heard));
    record_name_rank(diagnosis->record, &finding.message, diagnosis->job_state->reporter);
    text_add(&finding.message, ", which reports. Either side may be the one that is cut off, so "
                               "nobody is named.");
    text_add(&finding.remedy, "%s",
             diagnosis->record->nodes == 1
                 ? CHECK_THE_PROCESS
                 : "Check that the silent nodes are up, and then the ports and switches between "
                   "them and the reporting rank's node.");
    diagnosis_add(diagnosis, &finding);
    for (int i = 0; i < count; i++)
        diagnosis->is_explained[silent[i]] = true;
}

// Its leaf's uplink could then be what is cut.
static bool is_alone_under_leaf(const struct record *record, int rank)
{
    int leaf = record->ranks[rank].leaf;
    for (int other = 0; leaf != NONE && other < record->rank_count; other++)
        if (record->ranks[other].leaf == leaf && !record_same_node(record, rank, other))
            return false;
    return leaf != NONE;
}

// A minority that hears nobody else is as likely to be cut off as the majority is to be dead. Its
// word then holds only against ranks of its own nodes, and only if there are two to give it.
bool judge_silence(struct diagnosis *diagnosis)
{
    if (judge_isolation(diagnosis))
        return true;
    int heard = 0, silent = 0;
    for (int rank = 0; rank < diagnosis->size; rank++) {
        heard += diagnosis->was_heard[rank];
        silent += is_silent(diagnosis, rank);
    }
    bool *is_reached = reached_nodes(diagnosis);
    int *doubtful = NEW_ARRAY(int, silent);
    int doubtful_count = 0;
    bool are_nodes_up = true;
    struct new_finding finding = diagnosis_start_finding(diagnosis, FINDING_HANG);
    for (int rank = 0; rank < diagnosis->size; rank++) {
        if (!is_silent(diagnosis, rank))
            continue;
        int node = diagnosis->record->ranks[rank].node;
        bool is_node_up = node != NONE && is_reached[node];
        are_nodes_up &= is_node_up;
        // Ranks of unknown nodes may well be those behind one switch.
        if (silent == 1 || (silent < heard && node != NONE) || (heard > 1 && is_node_up))
            finding_blame(&finding, rank);
        else
            doubtful[doubtful_count++] = rank;
    }
    // A process that has died is no reason to drain its node.
    bool may_have_died = diagnosis->example->lacks_lifelines;
    bool may_be_uplink = finding.rank_count > 0 &&
                         diagnosis->is_cut_off[node_index(diagnosis->record, finding.ranks[0])] &&
                         is_alone_under_leaf(diagnosis->record, finding.ranks[0]);
    finding.names_a_path = may_have_died || may_be_uplink;
    diagnosis_blame(
        diagnosis, &finding,
        may_be_uplink   ? "silent to every rank that asked. No other node of the job is under its "
                          "switch, so that switch's uplink may be cut instead"
        : may_have_died ? "silent to every rank that asked. Nobody could tell whether it had "
                          "died, since the ranks could not open TCP connections to each other"
                        : "silent to every rank that asked",
        are_nodes_up ? CHECK_THE_PROCESS
                     : "Check that the node is up and on the network, and whether the process was "
                       "stopped or killed there (ps, dmesg).");
    if (doubtful_count > 0)
        report_split(diagnosis, doubtful, doubtful_count, heard);
    free(doubtful);
    free(is_reached);
    return false;
}

// One side's silence could be mere load, so the other side must bear it out.
static bool is_cut(const struct diagnosis *diagnosis, int from, int to)
{
    const struct probe *back = probe_of(&diagnosis->states[to], from);
    return back && !back->answered && from < to && diagnosis->was_heard[from] &&
           diagnosis->was_heard[to];
}

void judge_cuts(struct diagnosis *diagnosis)
{
    struct paths paths = {0};
    for (int rank = 0; rank < diagnosis->size; rank++) {
        const struct rank_state *state = &diagnosis->states[rank];
        for (int i = 0; i < state->probe_count; i++)
            if (!state->probes[i].answered && is_cut(diagnosis, rank, state->probes[i].rank))
                paths_add(&paths, diagnosis->record, rank, state->probes[i].rank);
    }
    diagnosis_add_dead_links(diagnosis, &paths, "both answer other ranks, but not each other");
    free(paths.all);
}
