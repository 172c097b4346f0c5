// In a stuck job everyone is waiting, so waiting proves nothing. Only silence, absence and a
// rank's own device error do.
#include "hang/judge/diagnosis.h"

static const char MEND_MPI_START[] =
    "Check that every rank started, that the launcher and the MPI library match, and that no dead "
    "link or firewall keeps the nodes apart. If MPI lacks threads, try --mpi-threads single.";

// "WHAT failed in WHERE: ERROR. "
static void add_failure(struct text *message, const char *what, const struct rank_state *state)
{
    text_add(message, "%s failed in ", what);
    diagnosis_add_location(message, state);
    text_add(message, ": %s. ", state->error.message);
}

// A symptom that most ranks share is no one rank's fault.
static void ignore_if_common(const struct diagnosis *diagnosis, struct new_finding *finding)
{
    if (2 * finding->rank_count > diagnosis->size && diagnosis->size > 1)
        finding->rank_count = 0;
}

// A GPU also fails when the process whose memory it is reading dies. `lost` has a rank of each node
// where one has.
static bool has_lost_neighbour(const struct diagnosis *diagnosis, const int *lost, int count,
                               int rank)
{
    for (int i = 0; i < count; i++)
        if (record_same_node(diagnosis->record, rank, lost[i]))
            return true;
    return false;
}

static void judge_device_errors(struct diagnosis *diagnosis)
{
    struct new_finding finding = finding_start(FINDING_LIBRARY_ERROR, NONE);
    const struct rank_state *first = NULL;
    int *lost = NULL, count = 0;
    for (int rank = 0; rank < diagnosis->size; rank++)
        if (diagnosis->is_explained[rank] && !has_lost_neighbour(diagnosis, lost, count, rank))
            *APPEND(lost, count) = rank;
    for (int rank = 0; rank < diagnosis->size; rank++) {
        if (diagnosis->states[rank].error.origin == ERROR_DEVICE &&
            !has_lost_neighbour(diagnosis, lost, count, rank)) {
            first = first ? first : &diagnosis->states[rank];
            finding_blame(&finding, rank);
        }
    }
    free(lost);
    ignore_if_common(diagnosis, &finding);
    if (first) {
        finding.test = first->test;
        add_failure(&finding.message, "A device", first);
    }
    diagnosis_blame(diagnosis, &finding, "where the device reported it",
                    diagnosis->record->terms->device_remedy);
}

// Two or more ranks that have it cannot be told from each other's victims.
static void judge_suspect_error(struct diagnosis *diagnosis)
{
    int suspect = NONE, count = 0;
    for (int rank = 0; rank < diagnosis->size; rank++) {
        count +=
            diagnosis->states[rank].error.origin == ERROR_SUSPECT || diagnosis->is_explained[rank];
        suspect = diagnosis->states[rank].error.origin == ERROR_SUSPECT ? rank : suspect;
    }
    if (count != 1 || suspect == NONE || !diagnosis->job_state->could_talk)
        return;
    const struct rank_state *state = &diagnosis->states[suspect];
    struct new_finding finding = finding_start(FINDING_LIBRARY_ERROR, state->test);
    finding.names_a_path = true;
    finding_blame(&finding, suspect);
    add_failure(&finding.message, "The device's library", state);
    diagnosis_blame(diagnosis, &finding,
                    "the only rank with this error. Waiting for a faulty peer can also cause it",
                    diagnosis->record->terms->device_remedy);
}

static void judge_other_errors(struct diagnosis *diagnosis)
{
    int *ranks = NEW_ARRAY(int, diagnosis->size);
    int count = 0;
    for (int rank = 0; rank < diagnosis->size; rank++)
        if (has_error(&diagnosis->states[rank]) && !diagnosis->is_explained[rank])
            ranks[count++] = rank;
    if (count > 0) {
        const struct rank_state *first = &diagnosis->states[ranks[0]];
        struct new_finding finding = finding_start(FINDING_LIBRARY_ERROR, first->test);
        add_failure(&finding.message, "The library", first);
        text_add(&finding.message, "It was reported by ");
        record_name_ranks(diagnosis->record, &finding.message, ranks, count);
        text_add(&finding.message, ", but the fault may be elsewhere.");
        const char *hint = diagnosis->job_state->log_hint;
        if (first->phase == PHASE_MPI_INIT)
            text_add(&finding.remedy, "%s", MEND_MPI_START);
        else
            text_add(&finding.remedy,
                     "Run again with the library's own log on%s%s%s, and read it for that rank and "
                     "its peers.",
                     hint ? " (" : "", hint ? hint : "", hint ? ")" : "");
        record_add_finding(diagnosis->record, &finding);
    }
    free(ranks);
}

static bool is_overdue(const struct rank_state *state)
{
    return state->is_present &&
           (state->quiet_s > state->allowance_s / 2 || state->error.origin == ERROR_TIMEOUT);
}

static bool is_in_call(const struct rank_state *state)
{
    return state->is_present &&
           (state->activity == ACTIVITY_CALLING || state->activity == ACTIVITY_AWAITING);
}

// A driver may queue the question behind the stuck call. Then most devices that are in one fall
// silent, also the healthy ones.
static bool calls_silence_devices(const struct diagnosis *diagnosis)
{
    int in_call = 0, silent = 0;
    bool has_other_cause = false;
    for (int rank = 0; rank < diagnosis->size; rank++) {
        in_call += is_in_call(&diagnosis->states[rank]);
        silent += is_in_call(&diagnosis->states[rank]) && diagnosis->states[rank].device_is_silent;
        has_other_cause |= diagnosis->is_explained[rank];
    }
    return 2 * silent > in_call && (silent > 1 || has_other_cause);
}

static void judge_faulty_devices(struct diagnosis *diagnosis)
{
    struct new_finding finding = diagnosis_start_finding(diagnosis, FINDING_HANG);
    for (int rank = 0; rank < diagnosis->size; rank++)
        if (diagnosis->states[rank].device_is_faulty)
            finding_blame(&finding, rank);
    if (finding.rank_count > 0)
        text_add(&finding.message, "%s. ", diagnosis->states[finding.ranks[0]].error.message);
    ignore_if_common(diagnosis, &finding);
    diagnosis_blame(diagnosis, &finding, "whose device reports a fault of its own",
                    diagnosis->record->terms->device_remedy);
}

static void judge_devices_and_absence(struct diagnosis *diagnosis)
{
    struct new_finding dead = diagnosis_start_finding(diagnosis, FINDING_HANG),
                       absent = diagnosis_start_finding(diagnosis, FINDING_HANG);
    bool calls_excuse = calls_silence_devices(diagnosis);
    for (int rank = 0; rank < diagnosis->size; rank++)
        if (diagnosis->states[rank].device_is_silent && !diagnosis->is_explained[rank] &&
            !(calls_excuse && is_in_call(&diagnosis->states[rank])))
            finding_blame(&dead, rank);
    ignore_if_common(diagnosis, &dead);
    diagnosis_blame(diagnosis, &dead, "whose device no longer answers",
                    diagnosis->record->terms->device_remedy);

    for (int rank = 0; rank < diagnosis->size; rank++)
        if (diagnosis->states[rank].activity == ACTIVITY_WORKING &&
            is_overdue(&diagnosis->states[rank]) && !diagnosis->is_explained[rank])
            finding_blame(&absent, rank);
    ignore_if_common(diagnosis, &absent);
    diagnosis_blame(
        diagnosis, &absent, "stuck in work that needs no other rank, and so it never arrived",
        "Look at that process with gdb or pstack, and at its node's memory and file systems.");
}

static bool has_lost_partner(const struct diagnosis *diagnosis, int rank, bool by_error)
{
    const struct rank_state *state = &diagnosis->states[rank];
    if (!is_in_call(state) || state->partner == NONE || diagnosis->is_explained[rank] ||
        diagnosis->is_explained[state->partner])
        return false;
    if (!by_error)
        return is_overdue(state);
    // A partner whose own library gave up is no sign of a bad link.
    const struct rank_state *partner = &diagnosis->states[state->partner];
    return state->error.origin == ERROR_NETWORK &&
           (!has_error(partner) || partner->error.origin == ERROR_NETWORK) &&
           !record_same_node(diagnosis->record, rank, state->partner);
}

// Most ranks stuck at once, on several separate links, have a setting or a switch in common.
static bool is_general_outage(const struct diagnosis *diagnosis, struct paths *paths)
{
    enum { MOST_COINCIDING_LINKS = 2 };
    bool *is_stuck = NEW_ARRAY(bool, diagnosis->size);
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
    return links > MOST_COINCIDING_LINKS && 2 * stuck > diagnosis->size;
}

static void judge_pairs(struct diagnosis *diagnosis, bool by_error)
{
    struct paths paths = {0};
    struct text evidence = {0};
    for (int rank = 0; rank < diagnosis->size; rank++) {
        if (!has_lost_partner(diagnosis, rank, by_error))
            continue;
        paths_add(&paths, diagnosis->record, rank, diagnosis->states[rank].partner);
        if (evidence.length == 0 && by_error)
            text_add(&evidence, "their transfer failed with %s",
                     diagnosis->states[rank].error.message);
    }
    if (!is_general_outage(diagnosis, &paths))
        diagnosis_add_dead_links(
            diagnosis, &paths, by_error ? text_chars(&evidence) : "their transfer never finished");
    text_free(&evidence);
    free(paths.all);
}

static bool is_behind(const struct rank_state *a, const struct rank_state *b)
{
    if (a->meetings != b->meetings)
        return a->meetings < b->meetings;
    return a->calls < b->calls;
}

// The one rank that all the others have got past. Where the data takes a network that the probes
// do not, it could be the victim of a link instead.
static void judge_laggard(struct diagnosis *diagnosis)
{
    int last = 0;
    for (int rank = 0; rank < diagnosis->size; rank++)
        last = is_behind(&diagnosis->states[rank], &diagnosis->states[last]) ? rank : last;
    bool is_alone = diagnosis->size > 1;
    for (int rank = 0; rank < diagnosis->size; rank++)
        is_alone &= diagnosis->states[rank].is_present &&
                    (rank == last || is_behind(&diagnosis->states[last], &diagnosis->states[rank]));
    bool could_be_a_link = !diagnosis->job_state->data_uses_mpi_network &&
                           diagnosis->record->nodes > 1 &&
                           diagnosis->states[last].phase != PHASE_TEARDOWN;
    if (!is_alone || could_be_a_link || !is_in_call(&diagnosis->states[last]))
        return;
    diagnosis->example = &diagnosis->states[last];
    struct new_finding finding = diagnosis_start_finding(diagnosis, FINDING_HANG);
    // In a large job, it may be waiting on a cut link that no probe has taken.
    finding.names_a_path = diagnosis->record->nodes > 1 &&
                           diagnosis->example->phase != PHASE_TEARDOWN &&
                           diagnosis->example->probe_count < diagnosis->size - 1;
    finding_blame(&finding, last);
    diagnosis_blame(diagnosis, &finding,
                    "stuck in an earlier call than all the other ranks, and so it never arrived",
                    "Look at that process with gdb or pstack, and at dmesg on its node.");
}

static void judge_nobody(struct diagnosis *diagnosis)
{
    struct new_finding finding = diagnosis_start_finding(diagnosis, FINDING_HANG);
    enum phase phase = diagnosis->example->phase;
    bool all_present = true;
    for (int rank = 0; rank < diagnosis->size; rank++)
        all_present &= diagnosis->was_heard[rank];
    text_add(&finding.message, "%s, so nobody is named.",
             !diagnosis->job_state->could_talk ? "The ranks could not be questioned"
             : all_present                     ? "Every rank is present and answers"
                                               : "The evidence singles out no rank or link");
    if (phase == PHASE_MPI_INIT)
        text_add(&finding.remedy, "%s", MEND_MPI_START);
    else if (phase == PHASE_MPI_FINALIZE)
        text_add(&finding.remedy,
                 "The tests were over, so look at the MPI library and its launcher. "
                 "If the launcher does not return, kill it.");
    else if (!diagnosis->job_state->could_talk)
        text_add(&finding.remedy, "Run with --mpi-threads multiple, on an MPI that provides it.");
    else if (diagnosis->record->nodes == 1)
        text_add(&finding.remedy, "%s If the job was only slow, raise --timeout.",
                 diagnosis->record->terms->node_remedy);
    else
        text_add(&finding.remedy,
                 "Run --tests links --partners all to look for a dead path. Check the "
                 "interface that the library uses, and on GPUs that ACS and the IOMMU are off. If "
                 "the job was only slow, raise --timeout.");
    diagnosis_add(diagnosis, &finding);
}

static bool judge_barrier(struct diagnosis *diagnosis)
{
    for (int rank = 0; rank < diagnosis->size; rank++) {
        if (!diagnosis->states[rank].is_present || diagnosis->states[rank].left_before == NONE)
            continue;
        struct new_finding finding = finding_start(FINDING_BROKEN_BARRIER, TEST_BARRIER);
        text_add(&finding.message, "The barrier let ");
        record_name_rank(diagnosis->record, &finding.message, rank);
        text_add(&finding.message, " leave before rank %d had entered, and then never ended.",
                 diagnosis->states[rank].left_before);
        text_add(&finding.remedy, "Check that every rank loads the same library.");
        record_add_finding(diagnosis->record, &finding);
        return true;
    }
    return false;
}

// Prefers a rank with an error, then one inside a call, then the one that has waited longest.
static double weight_as_example(const struct rank_state *state)
{
    if (!state->is_present)
        return -1;
    return has_error(state) * 8 + (state->error.origin == ERROR_TIMEOUT) * 4 +
           (is_in_call(state) && is_overdue(state)) * 2 + state->quiet_s / (state->quiet_s + 1);
}

static void note_who_answered(struct diagnosis *diagnosis)
{
    diagnosis->example = &diagnosis->states[diagnosis->job_state->reporter];
    for (int rank = 0; rank < diagnosis->size; rank++) {
        const struct rank_state *state = &diagnosis->states[rank];
        if (!state->is_present)
            continue;
        diagnosis->was_heard[rank] = true;
        for (int i = 0; i < state->probe_count; i++) {
            diagnosis->was_probed[state->probes[i].rank] = true;
            diagnosis->was_heard[state->probes[i].rank] |= state->probes[i].answered;
        }
        if (weight_as_example(state) > weight_as_example(diagnosis->example))
            diagnosis->example = state;
    }
}

static void judge_hang(struct diagnosis *diagnosis)
{
    int before = diagnosis->record->finding_count;
    if (diagnosis->job_state->could_talk && diagnosis->example->phase != PHASE_LEAVING &&
        !judge_network(diagnosis) && !judge_silence(diagnosis)) {
        judge_cuts(diagnosis);
        judge_faulty_devices(diagnosis);
        judge_devices_and_absence(diagnosis);
        if (diagnosis->record->finding_count > before || !judge_library_network(diagnosis))
            judge_pairs(diagnosis, false);
        if (diagnosis->record->finding_count == before)
            judge_laggard(diagnosis);
    }
    if (diagnosis->record->finding_count == before)
        judge_nobody(diagnosis);
}

static void judge_evidence(struct diagnosis *diagnosis)
{
    bool barrier_is_broken = judge_barrier(diagnosis);
    if (has_error(diagnosis->example)) {
        // An error is often the echo of a broken network, or of a peer that has died.
        int before = diagnosis->record->finding_count;
        bool can_answer = diagnosis->example->phase != PHASE_LEAVING;
        bool is_network = can_answer && judge_network(diagnosis);
        if (can_answer && !is_network)
            judge_silence(diagnosis);
        judge_device_errors(diagnosis);
        if (is_network ||
            (diagnosis->record->finding_count == before && judge_library_network(diagnosis)))
            return;
        judge_suspect_error(diagnosis);
        judge_pairs(diagnosis, true);
        judge_other_errors(diagnosis);
    } else if (!barrier_is_broken) {
        judge_hang(diagnosis);
    }
}

void diagnose_stop(struct record *record, const struct job_state *job_state)
{
    int size = job_state->rank_count;
    diagnose_hosts(record, job_state);
    struct diagnosis diagnosis = {
        .record = record,
        .job_state = job_state,
        .states = job_state->states,
        .size = size,
        .was_probed = NEW_ARRAY(bool, size),
        .was_heard = NEW_ARRAY(bool, size),
        .is_explained = NEW_ARRAY(bool, size),
    };
    note_who_answered(&diagnosis);
    survey_network(&diagnosis);
    if (!judge_known_causes(&diagnosis))
        judge_evidence(&diagnosis);
    reach_map_free(&diagnosis.reach);
    free(diagnosis.tcp_probes);
    free(diagnosis.is_cut_off);
    free(diagnosis.was_probed);
    free(diagnosis.was_heard);
    free(diagnosis.is_explained);
}
