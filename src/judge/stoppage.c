// In a stuck job everyone is waiting, so waiting proves nothing. Only silence, absence and a
// rank's own device error do.
#include "judge/stoppage.h"

#include "base/alloc.h"
#include "judge/silence.h"

#include <stdlib.h>
#include <string.h>

static const char MEND_MPI_START[] =
    "Check that every rank started, and that the launcher and the MPI library match. If MPI lacks "
    "threads, try --mpi-threads single.";

static bool is_on_gaudi(const struct court *court)
{
    return strcmp(court->record->memory, "gaudi") == 0;
}

static const char *device_remedy(const struct court *court)
{
    return is_on_gaudi(court)
               ? "Look at hl-smi, and for habanalabs errors in dmesg on that node, then mend the "
                 "link of a port that is down, or reset or replace the Gaudi."
               : "Look for Xid errors in dmesg on that node, then reset or replace the GPU.";
}

// A symptom that most ranks share is no one rank's fault.
static void spare_a_crowd(const struct court *court, struct draft *draft)
{
    if (2 * draft->rank_count > court->size && court->size > 1)
        draft->rank_count = 0;
}

// A GPU also fails when the process whose memory it is reading dies. `lost` has a rank of each node
// where one has.
static bool has_lost_neighbour(const struct court *court, const int *lost, int count, int rank)
{
    for (int i = 0; i < count; i++)
        if (record_same_node(court->record, rank, lost[i]))
            return true;
    return false;
}

static bool judge_device_errors(struct court *court)
{
    struct draft draft = draft_finding(FINDING_LIBRARY_ERROR, NONE);
    const struct testimony *first = NULL;
    int *lost = NULL, count = 0;
    for (int rank = 0; rank < court->size; rank++)
        if (court->is_explained[rank] && !has_lost_neighbour(court, lost, count, rank))
            *APPEND(lost, count) = rank;
    for (int rank = 0; rank < court->size; rank++) {
        if (court->said[rank].error.origin == ERROR_DEVICE &&
            !has_lost_neighbour(court, lost, count, rank)) {
            first = first ? first : &court->said[rank];
            draft_blame(&draft, rank);
        }
    }
    free(lost);
    spare_a_crowd(court, &draft);
    if (first) {
        draft.test = first->test;
        text_add(&draft.message, "A device failed in ");
        court_add_whereabouts(&draft.message, first);
        text_add(&draft.message, ": %s. ", first->error.message);
    }
    return court_accuse(court, &draft, "where the device reported it", device_remedy(court));
}

// Two or more ranks that have it cannot be told from each other's victims.
static void judge_suspect_error(struct court *court)
{
    int suspect = NONE, count = 0;
    for (int rank = 0; rank < court->size; rank++) {
        count += court->said[rank].error.origin == ERROR_SUSPECT || court->is_explained[rank];
        suspect = court->said[rank].error.origin == ERROR_SUSPECT ? rank : suspect;
    }
    if (count != 1 || suspect == NONE || !court->inquest->could_talk)
        return;
    const struct testimony *said = &court->said[suspect];
    struct draft draft = draft_finding(FINDING_LIBRARY_ERROR, said->test);
    draft.names_a_path = true;
    draft_blame(&draft, suspect);
    text_add(&draft.message, "The device's library failed in ");
    court_add_whereabouts(&draft.message, said);
    text_add(&draft.message, ": %s. ", said->error.message);
    court_accuse(court, &draft,
                 "the only rank that has this error, though a device that waits too long for a "
                 "peer gets it too",
                 device_remedy(court));
}

static bool judge_other_errors(struct court *court)
{
    int *ranks = NEW_ARRAY(int, court->size);
    int count = 0;
    for (int rank = 0; rank < court->size; rank++)
        if (has_error(&court->said[rank]) && !court->is_explained[rank])
            ranks[count++] = rank;
    if (count > 0) {
        const struct testimony *first = &court->said[ranks[0]];
        struct draft draft = draft_finding(FINDING_LIBRARY_ERROR, first->test);
        text_add(&draft.message, "The library failed in ");
        court_add_whereabouts(&draft.message, first);
        text_add(&draft.message, ": %s. It was raised on ", first->error.message);
        record_name_ranks(court->record, &draft.message, ranks, count);
        text_add(&draft.message, ", which need not be where the fault is.");
        if (first->phase == PHASE_MPI_INIT)
            text_add(&draft.remedy, "%s", MEND_MPI_START);
        else
            text_add(&draft.remedy,
                     "Run again with the library's own log on%s, "
                     "and read it for that rank and its peers.",
                     is_on_gaudi(court) ? " (Synapse writes to $HABANA_LOGS)"
                     : strcmp(court->record->backend, "nccl") == 0 ? " (NCCL_DEBUG=WARN)"
                                                                   : "");
        record_add_finding(court->record, &draft);
    }
    free(ranks);
    return count > 0;
}

static bool is_overdue(const struct testimony *said)
{
    return said->is_present &&
           (said->quiet_s > said->allowance_s / 2 || said->error.origin == ERROR_TIMEOUT);
}

static bool is_in_call(const struct testimony *said)
{
    return said->is_present &&
           (said->activity == ACTIVITY_CALLING || said->activity == ACTIVITY_AWAITING);
}

// A driver may queue the question behind the stuck call. Then most devices that are in one fall
// silent, also the healthy ones.
static bool calls_silence_devices(const struct court *court)
{
    int in_call = 0, silent = 0;
    bool has_other_cause = false;
    for (int rank = 0; rank < court->size; rank++) {
        in_call += is_in_call(&court->said[rank]);
        silent += is_in_call(&court->said[rank]) && court->said[rank].device_is_silent;
        has_other_cause |= court->is_explained[rank];
    }
    return 2 * silent > in_call && (silent > 1 || has_other_cause);
}

static void judge_devices_and_absence(struct court *court)
{
    struct draft dead = court_open_finding(court, FINDING_HANG),
                 absent = court_open_finding(court, FINDING_HANG);
    bool calls_excuse = calls_silence_devices(court);
    for (int rank = 0; rank < court->size; rank++)
        if (court->said[rank].device_is_silent && !(calls_excuse && is_in_call(&court->said[rank])))
            draft_blame(&dead, rank);
    spare_a_crowd(court, &dead);
    court_accuse(court, &dead, "whose device no longer answers", device_remedy(court));

    for (int rank = 0; rank < court->size; rank++)
        if (court->said[rank].activity == ACTIVITY_WORKING && is_overdue(&court->said[rank]) &&
            !court->is_explained[rank])
            draft_blame(&absent, rank);
    spare_a_crowd(court, &absent);
    court_accuse(
        court, &absent, "stuck in work that needs no other rank, and so it never arrived",
        "Look at that process with gdb or pstack, and at its node's memory and file systems.");
}

static bool has_lost_partner(const struct court *court, int rank, bool by_error)
{
    const struct testimony *said = &court->said[rank];
    if (!is_in_call(said) || said->partner == NONE || court->is_explained[rank] ||
        court->is_explained[said->partner])
        return false;
    if (!by_error)
        return is_overdue(said);
    // A partner whose own library gave up is no sign of a bad link.
    const struct testimony *partner = &court->said[said->partner];
    return said->error.origin == ERROR_NETWORK &&
           (!has_error(partner) || partner->error.origin == ERROR_NETWORK) &&
           !record_same_node(court->record, rank, said->partner);
}

// Most ranks stuck at once, on several separate links, have a setting or a switch in common.
static bool is_general_outage(const struct court *court, struct paths *paths)
{
    enum { MOST_COINCIDING_LINKS = 2 };
    bool *is_stuck = NEW_ARRAY(bool, court->size);
    int links = 0, stuck = 0;
    paths_sort(paths);
    for (int i = 0; i < paths->count; i++) {
        const struct path *path = &paths->all[i];
        links += i == 0 || memcmp(path->ends, path[-1].ends, sizeof path->ends) != 0;
        for (int end = 0; end < 2; end++) {
            stuck += !is_stuck[path->ranks[end]];
            is_stuck[path->ranks[end]] = true;
        }
    }
    free(is_stuck);
    return links > MOST_COINCIDING_LINKS && 2 * stuck > court->size;
}

static void judge_pairs(struct court *court, bool by_error)
{
    struct paths paths = {0};
    struct text evidence = {0};
    for (int rank = 0; rank < court->size; rank++) {
        if (!has_lost_partner(court, rank, by_error))
            continue;
        paths_add(&paths, court->record, rank, court->said[rank].partner);
        if (evidence.length == 0 && by_error)
            text_add(&evidence, "their transfer failed with %s", court->said[rank].error.message);
    }
    if (!is_general_outage(court, &paths))
        court_file_dead_links(court, &paths,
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
    struct draft draft = court_open_finding(court, FINDING_HANG);
    // In a large job, it may be waiting on a cut link that no probe has taken.
    draft.names_a_path = court->record->nodes > 1 && court->witness->phase != PHASE_TEARDOWN &&
                         court->witness->probe_count < court->size - 1;
    draft_blame(&draft, last);
    court_accuse(court, &draft,
                 "still in a call that every other rank has got past, and so it never arrived",
                 "Look at that process with gdb or pstack, and at dmesg on its node.");
}

static void judge_nobody(struct court *court)
{
    struct draft draft = court_open_finding(court, FINDING_HANG);
    enum phase phase = court->witness->phase;
    bool all_present = true;
    for (int rank = 0; rank < court->size; rank++)
        all_present &= court->was_heard[rank];
    text_add(&draft.message, "%s, so nobody is named.",
             !court->inquest->could_talk ? "The ranks could not be questioned"
             : all_present               ? "Every rank is present and answers"
                                         : "The evidence singles out no rank or link");
    if (phase == PHASE_MPI_INIT)
        text_add(&draft.remedy, "%s", MEND_MPI_START);
    else if (phase == PHASE_MPI_FINALIZE)
        text_add(&draft.remedy, "The tests were over, so look at the MPI library and its launcher. "
                                "If the launcher does not return, kill it.");
    else if (!court->inquest->could_talk)
        text_add(&draft.remedy, "Run with --mpi-threads multiple, on an MPI that provides it.");
    else if (court->record->nodes == 1)
        text_add(&draft.remedy, "%s If the job was only slow, raise --timeout.",
                 court_remedy_inside_node(court));
    else
        text_add(&draft.remedy,
                 "Run --tests links --partners all to look for a dead path. Check the "
                 "interface that the library uses%s. If the job was only slow, raise --timeout.",
                 is_on_gaudi(court) ? "" : ", and on GPUs that ACS and the IOMMU are off");
    court_file(court, &draft);
}

static bool judge_barrier(struct court *court)
{
    for (int rank = 0; rank < court->size; rank++) {
        if (!court->said[rank].is_present || court->said[rank].left_before == NONE)
            continue;
        struct draft draft = draft_finding(FINDING_BROKEN_BARRIER, TEST_BARRIER);
        text_add(&draft.message, "The barrier let ");
        record_name_rank(court->record, &draft.message, rank);
        text_add(&draft.message, " leave before rank %d had entered, and then never ended.",
                 court->said[rank].left_before);
        text_add(&draft.remedy, "Check that every rank loads the same library.");
        record_add_finding(court->record, &draft);
        return true;
    }
    return false;
}

// It looks like a dead link from every side, so nothing else can be judged.
static bool judge_files(struct court *court)
{
    for (int rank = 0; rank < court->size; rank++) {
        const struct testimony *said = &court->said[rank];
        if (said->error.origin != ERROR_FILES)
            continue;
        struct draft draft = draft_finding(FINDING_FILE_LIMIT, said->test);
        text_add(&draft.message, "The job stopped in ");
        court_add_whereabouts(&draft.message, said);
        text_add(&draft.message, ", since ");
        record_name_rank(court->record, &draft.message, rank);
        text_add(&draft.message, " ran out of file descriptors: %s.", said->error.message);
        text_add(&draft.remedy, "%s", FILE_LIMIT_REMEDY);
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
    return has_error(said) * 8 + (said->error.origin == ERROR_TIMEOUT) * 4 +
           (is_in_call(said) && is_overdue(said)) * 2 + said->quiet_s / (said->quiet_s + 1);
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
        !judge_silence(court)) {
        judge_cuts(court);
        judge_devices_and_absence(court);
        judge_pairs(court, false);
        if (court->record->finding_count == before)
            judge_laggard(court);
    }
    if (court->record->finding_count == before)
        judge_nobody(court);
}

static void judge_evidence(struct court *court)
{
    bool barrier_is_broken = judge_barrier(court);
    if (has_error(court->witness)) {
        // An error is often the echo of a peer that has died.
        if (court->witness->phase != PHASE_LEAVING)
            judge_silence(court);
        judge_device_errors(court);
        judge_suspect_error(court);
        judge_pairs(court, true);
        judge_other_errors(court);
    } else if (!barrier_is_broken) {
        judge_hang(court);
    }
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
    if (!judge_files(&court))
        judge_evidence(&court);
    free(court.was_probed);
    free(court.was_heard);
    free(court.is_explained);
}
