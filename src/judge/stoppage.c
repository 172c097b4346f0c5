// In a stuck job everyone is waiting, so waiting proves nothing. Only silence, absence and a
// rank's own device error do.
#include "judge/stoppage.h"

#include "base/alloc.h"
#include "judge/paths.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct court {
    struct record *record;
    const struct inquest *inquest;
    const struct testimony *said; // by rank
    int size;
    const struct testimony *witness; // whose account of the phase is quoted
    bool *was_probed, *was_heard;
    bool *is_explained; // its trouble, or its partner's, already has a finding
};

static const char *const PHASE_NAMES[] = {
    [PHASE_MPI_INIT] = "MPI_Init",          [PHASE_FIRST_EXCHANGE] = "the first exchange over MPI",
    [PHASE_DEVICE_SETUP] = "device set-up", [PHASE_COMM_SETUP] = "communicator set-up",
    [PHASE_TEARDOWN] = "teardown",          [PHASE_LEAVING] = "teardown",
    [PHASE_MPI_FINALIZE] = "MPI_Finalize",
};

static void add_whereabouts(struct text *text, const struct testimony *said)
{
    if (said->phase == PHASE_TEST)
        text_add(text, "the %s test", test_names[said->test]);
    else
        text_add(text, "%s", PHASE_NAMES[said->phase]);
    if (!said->subject[0])
        return;
    text_add(text, " (%s", said->subject);
    if (said->calls > 0 && said->activity == ACTIVITY_CALLING)
        text_add(text, ", call %" PRIu64, said->first_call + said->calls);
    else
        text_add(text, ", %s call %" PRIu64, said->calls ? "from" : "around", said->first_call + 1);
    text_add(text, ")");
}

static struct draft open_finding(const struct court *court, enum finding_id id)
{
    const struct testimony *witness = court->witness;
    struct draft draft = draft_finding(id, witness->test);
    text_add(&draft.message, "The job stopped in ");
    add_whereabouts(&draft.message, witness);
    if (witness->error.origin == ERROR_NONE)
        text_add(&draft.message, ", with no progress for %s s",
                 label_figure(witness->quiet_s).chars);
    text_add(&draft.message, ". ");
    return draft;
}

// Files the draft if it blames anyone, with the blamed ranks as the subject of `what`.
static bool accuse(struct court *court, struct draft *draft, const char *what, const char *remedy)
{
    if (draft->rank_count == 0) {
        draft_discard(draft);
        return false;
    }
    for (int i = 0; i < draft->rank_count; i++)
        court->is_explained[draft->ranks[i]] = true;
    text_add(&draft->message, "At fault: ");
    record_name_blamed(court->record, &draft->message, draft);
    text_add(&draft->message, ", %s.", what);
    text_add(&draft->remedy, "%s", remedy);
    record_add_finding(court->record, draft);
    return true;
}

// A symptom that most ranks share is no one rank's fault.
static void spare_a_crowd(const struct court *court, struct draft *draft)
{
    if (2 * draft->rank_count > court->size && court->size > 1)
        draft->rank_count = 0;
}

static bool is_silent(const struct court *court, int rank)
{
    return court->was_probed[rank] && !court->was_heard[rank];
}

static bool judge_device_errors(struct court *court)
{
    struct draft draft = draft_finding(FINDING_LIBRARY_ERROR, NONE);
    const struct testimony *first = NULL;
    for (int rank = 0; rank < court->size; rank++) {
        if (court->said[rank].error.origin == ERROR_DEVICE) {
            first = first ? first : &court->said[rank];
            draft_blame(&draft, rank);
        }
    }
    spare_a_crowd(court, &draft);
    if (first) {
        draft.test = first->test;
        text_add(&draft.message, "A device failed in ");
        add_whereabouts(&draft.message, first);
        text_add(&draft.message, ": %s. ", first->error.message);
    }
    return accuse(court, &draft, "where the device reported it",
                  "Look for Xid errors in dmesg on that node, then reset or replace the GPU.");
}

static bool judge_other_errors(struct court *court)
{
    int *ranks = NEW_ARRAY(int, court->size);
    int count = 0;
    for (int rank = 0; rank < court->size; rank++)
        if (court->said[rank].error.origin != ERROR_NONE && !court->is_explained[rank])
            ranks[count++] = rank;
    if (count > 0) {
        const struct testimony *first = &court->said[ranks[0]];
        struct draft draft = draft_finding(FINDING_LIBRARY_ERROR, first->test);
        text_add(&draft.message, "The library failed in ");
        add_whereabouts(&draft.message, first);
        text_add(&draft.message, ": %s. It was raised on ", first->error.message);
        record_name_ranks(court->record, &draft.message, ranks, count);
        text_add(&draft.message, ", which need not be where the fault is.");
        text_add(&draft.remedy,
                 "Run again with the library's own log on (NCCL_DEBUG=WARN for NCCL), "
                 "and read it for that rank and its peers.");
        record_add_finding(court->record, &draft);
    }
    free(ranks);
    return count > 0;
}

static void file_dead_links(struct court *court, struct paths *paths, const char *evidence)
{
    for (int i = 0; i < paths->count; i++) {
        const struct path *path = &paths->all[i];
        record_link(court->record, path->ranks[0], path->ranks[1])->status = LINK_DEAD;
        record_link(court->record, path->ranks[1], path->ranks[0])->status = LINK_DEAD;
        court->is_explained[path->ranks[0]] = court->is_explained[path->ranks[1]] = true;
    }
    paths_sort(paths);
    for (int at = 0, length; at < paths->count; at += length) {
        struct draft draft = open_finding(court, FINDING_DEAD_LINK);
        text_add(&draft.message, "Nothing passes between ");
        length = paths_describe(court->record, paths, at, &draft);
        text_add(&draft.message, ": %s.", evidence);
        text_add(&draft.remedy, "Check the cable, the switch ports, the routes and any firewall "
                                "between the two ends.");
        record_add_finding(court->record, &draft);
    }
}

// The judge hears nobody beyond its own node, and its kernel is not heard either.
static bool judge_isolation(struct court *court)
{
    int judge = court->inquest->judge;
    if (!court->said[judge].network_is_silent)
        return false;
    struct paths paths = {0};
    int first_silent = NONE;
    bool is_isolated = true, is_one_node = true;
    for (int rank = 0; rank < court->size; rank++) {
        if (is_silent(court, rank)) {
            paths_add(&paths, court->record, judge, rank);
            first_silent = first_silent == NONE ? rank : first_silent;
            is_one_node &=
                rank == first_silent || record_same_node(court->record, rank, first_silent);
        } else if (court->was_heard[rank] && !record_same_node(court->record, rank, judge)) {
            is_isolated = false;
        }
    }
    is_isolated &= paths.count > 0;
    bool knows_nodes = court->record->ranks[judge].node != NONE;
    if (is_isolated && is_one_node) {
        file_dead_links(court, &paths,
                        "the network acknowledges nothing, so either the link is cut "
                        "or the far node is down");
    } else if (is_isolated) {
        struct draft draft = open_finding(court, FINDING_HANG);
        for (int rank = 0; knows_nodes && rank < court->size; rank++)
            if (record_same_node(court->record, rank, judge))
                draft_blame(&draft, rank);
        accuse(court, &draft, "cut off from every other node",
               "Check that node's network port and cable.");
    }
    free(paths.all);
    return is_isolated;
}

static void judge_silence(struct court *court)
{
    struct draft draft = open_finding(court, FINDING_HANG);
    for (int rank = 0; rank < court->size; rank++)
        if (is_silent(court, rank))
            draft_blame(&draft, rank);
    // One rank that hears nobody is as likely to be deaf as all the rest are to be dead.
    if (draft.rank_count > 1 && draft.rank_count == court->size - 1)
        draft.rank_count = 0;
    accuse(court, &draft, "silent to every rank that asked",
           "Check that the node is up and on the network, and whether the process was stopped or "
           "killed there (ps, dmesg).");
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
    if (!court->was_heard[to])
        return false;
    const struct probe *back = probe_from(&court->said[to], from);
    if (back)
        return !back->answered && from < to;
    return to == court->inquest->judge && !court->said[from].came_directly;
}

static void judge_cuts(struct court *court)
{
    struct paths paths = {0};
    for (int rank = 0; rank < court->size; rank++) {
        const struct testimony *said = &court->said[rank];
        for (int i = 0; i < said->probe_count; i++)
            if (!said->probes[i].answered && is_cut(court, rank, said->probes[i].rank))
                paths_add(&paths, court->record, rank, said->probes[i].rank);
    }
    file_dead_links(court, &paths, "both answer other ranks, but not each other");
    free(paths.all);
}

static bool is_overdue(const struct testimony *said)
{
    return said->is_present && said->quiet_s > said->allowance_s / 2;
}

static void judge_devices_and_absence(struct court *court)
{
    struct draft dead = open_finding(court, FINDING_HANG),
                 absent = open_finding(court, FINDING_HANG);
    for (int rank = 0; rank < court->size; rank++)
        if (court->said[rank].device_is_silent)
            draft_blame(&dead, rank);
    spare_a_crowd(court, &dead);
    accuse(court, &dead, "whose device no longer answers",
           "Look for Xid errors in dmesg on that node, then reset or replace the GPU.");

    for (int rank = 0; rank < court->size; rank++)
        if (court->said[rank].activity == ACTIVITY_WORKING && is_overdue(&court->said[rank]) &&
            !court->is_explained[rank])
            draft_blame(&absent, rank);
    spare_a_crowd(court, &absent);
    accuse(court, &absent, "stuck in work that needs no other rank, and so it never arrived",
           "Look at that process with gdb or pstack, and at its node's memory and file systems.");
}

static bool is_in_call(const struct testimony *said)
{
    return said->is_present &&
           (said->activity == ACTIVITY_CALLING || said->activity == ACTIVITY_AWAITING);
}

static void judge_pairs(struct court *court, bool by_error)
{
    struct paths paths = {0};
    struct text evidence = {0};
    for (int rank = 0; rank < court->size; rank++) {
        const struct testimony *said = &court->said[rank];
        if (!is_in_call(said) || said->partner == NONE || court->is_explained[rank] ||
            court->is_explained[said->partner])
            continue;
        if (by_error ? said->error.origin != ERROR_NETWORK ||
                           record_same_node(court->record, rank, said->partner)
                     : !is_overdue(said))
            continue;
        paths_add(&paths, court->record, rank, said->partner);
        if (evidence.length == 0 && by_error)
            text_add(&evidence, "their transfer failed with %s", said->error.message);
    }
    file_dead_links(court, &paths,
                    by_error ? text_chars(&evidence) : "their transfer never finished");
    text_free(&evidence);
    free(paths.all);
}

static bool is_behind(const struct testimony *a, const struct testimony *b)
{
    if (a->meetings != b->meetings)
        return a->meetings < b->meetings;
    return a->calls < b->calls;
}

// The one rank that all the others have got past. Where the data takes a network that the probes
// do not, it could be the victim of a link instead.
static void judge_laggard(struct court *court)
{
    int last = 0;
    for (int rank = 0; rank < court->size; rank++)
        last = is_behind(&court->said[rank], &court->said[last]) ? rank : last;
    bool is_alone = court->size > 1;
    for (int rank = 0; rank < court->size; rank++)
        is_alone &= court->said[rank].is_present &&
                    (rank == last || is_behind(&court->said[last], &court->said[rank]));
    bool could_be_a_link = !court->inquest->data_uses_mpi_network && court->record->nodes > 1 &&
                           court->said[last].phase != PHASE_TEARDOWN;
    if (!is_alone || could_be_a_link || !is_in_call(&court->said[last]))
        return;
    court->witness = &court->said[last];
    struct draft draft = open_finding(court, FINDING_HANG);
    draft_blame(&draft, last);
    accuse(court, &draft,
           "still in a call that every other rank has got past, and so it never arrived",
           "Look at that process with gdb or pstack, and at dmesg on its node.");
}

static void judge_nobody(struct court *court)
{
    struct draft draft = open_finding(court, FINDING_HANG);
    enum phase phase = court->witness->phase;
    bool all_present = true;
    for (int rank = 0; rank < court->size; rank++)
        all_present &= court->was_heard[rank];
    text_add(&draft.message, "%s, so nobody is named.",
             !court->inquest->could_talk ? "The ranks could not be questioned"
             : all_present               ? "Every rank is present and answers"
                                         : "The evidence singles out no rank or link");
    if (phase == PHASE_MPI_INIT)
        text_add(&draft.remedy, "Check that every rank started, and that the launcher and the MPI "
                                "library match. If MPI lacks threads, try --mpi-threads single.");
    else if (!court->inquest->could_talk && phase != PHASE_MPI_FINALIZE)
        text_add(&draft.remedy, "Run with --mpi-threads multiple, on an MPI that provides it.");
    else
        text_add(&draft.remedy,
                 "Run --tests links --partners all to look for a dead path. Check the "
                 "interface that the library uses, and on GPUs that ACS and the "
                 "IOMMU are off. If the job was only slow, raise --timeout.");
    record_add_finding(court->record, &draft);
}

static bool judge_barrier(struct court *court)
{
    for (int rank = 0; rank < court->size; rank++) {
        if (!court->said[rank].is_present || court->said[rank].early_leaver == NONE)
            continue;
        struct draft draft = draft_finding(FINDING_BROKEN_BARRIER, TEST_BARRIER);
        text_add(&draft.message, "The barrier let ");
        record_name_rank(court->record, &draft.message, court->said[rank].early_leaver);
        text_add(&draft.message, " leave before rank %d had entered, and then never ended.", rank);
        text_add(&draft.remedy, "Check that every rank loads the same library.");
        record_add_finding(court->record, &draft);
        return true;
    }
    return false;
}

// Prefers a rank with an error, then one inside a call, then the one that has waited longest.
static double weight_as_witness(const struct testimony *said)
{
    if (!said->is_present)
        return -1;
    return (said->error.origin != ERROR_NONE ? 4 : 0) + (is_in_call(said) && is_overdue(said)) * 2 +
           said->quiet_s / (said->quiet_s + 1);
}

static void take_roll(struct court *court)
{
    court->witness = &court->said[court->inquest->judge];
    for (int rank = 0; rank < court->size; rank++) {
        const struct testimony *said = &court->said[rank];
        if (!said->is_present)
            continue;
        court->was_heard[rank] = true;
        if (!court->record->ranks[rank].host[0])
            PUT(court->record->ranks[rank].host, "%s", said->host);
        for (int i = 0; i < said->probe_count; i++) {
            court->was_probed[said->probes[i].rank] = true;
            court->was_heard[said->probes[i].rank] |= said->probes[i].answered;
        }
        if (weight_as_witness(said) > weight_as_witness(court->witness))
            court->witness = said;
    }
}

static void judge_hang(struct court *court)
{
    int before = court->record->finding_count;
    if (court->inquest->could_talk && court->witness->phase != PHASE_LEAVING &&
        !judge_isolation(court)) {
        judge_silence(court);
        judge_cuts(court);
        judge_devices_and_absence(court);
        judge_pairs(court, false);
        if (court->record->finding_count == before)
            judge_laggard(court);
    }
    if (court->record->finding_count == before)
        judge_nobody(court);
}

void judge_stoppage(struct record *record, const struct inquest *inquest)
{
    int size = inquest->rank_count;
    if (record->rank_count != size)
        record_set_rank_count(record, size);
    struct court court = {
        .record = record,
        .inquest = inquest,
        .said = inquest->testimonies,
        .size = size,
        .was_probed = NEW_ARRAY(bool, size),
        .was_heard = NEW_ARRAY(bool, size),
        .is_explained = NEW_ARRAY(bool, size),
    };
    take_roll(&court);
    bool barrier_is_broken = judge_barrier(&court);
    if (court.witness->error.origin != ERROR_NONE) {
        // An error is often the echo of a peer that has died.
        if (court.witness->phase != PHASE_LEAVING && !judge_isolation(&court))
            judge_silence(&court);
        judge_device_errors(&court);
        judge_pairs(&court, true);
        judge_other_errors(&court);
    } else if (!barrier_is_broken) {
        judge_hang(&court);
    }
    free(court.was_probed);
    free(court.was_heard);
    free(court.is_explained);
}
