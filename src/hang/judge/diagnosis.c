#include "hang/judge/diagnosis.h"

#include "hang/judge/dead_paths.h"

static const char *const PHASE_NAMES[] = {
    [PHASE_MPI_INIT] = "MPI_Init",          [PHASE_FIRST_EXCHANGE] = "the first exchange over MPI",
    [PHASE_DEVICE_SETUP] = "device set-up", [PHASE_COMM_SETUP] = "communicator set-up",
    [PHASE_TEARDOWN] = "teardown",          [PHASE_LEAVING] = "teardown",
    [PHASE_MPI_FINALIZE] = "MPI_Finalize",
};

void diagnosis_add_location(struct text *text, const struct rank_state *state)
{
    if (state->phase == PHASE_TEST)
        text_add(text, "the %s test", test_names[state->test]);
    else
        text_add(text, "%s", PHASE_NAMES[state->phase]);
    if (!state->subject[0])
        return;
    text_add(text, " (%s", state->subject);
    if (state->calls > 0 && state->activity == ACTIVITY_CALLING)
        text_add(text, ", call %" PRIu64, state->first_call + state->calls);
    else
        text_add(text, ", %s call %" PRIu64, state->calls ? "from" : "around",
                 state->first_call + 1);
    text_add(text, ")");
}

struct new_finding diagnosis_start_finding(const struct diagnosis *diagnosis, enum finding_id id)
{
    const struct rank_state *example = diagnosis->example;
    struct new_finding finding = finding_start(id, example->test);
    text_add(&finding.message, "The job stopped in ");
    diagnosis_add_location(&finding.message, example);
    if (example->error.origin == ERROR_NONE)
        text_add(&finding.message, ", with no progress for %s s",
                 label_figure(example->quiet_s).chars);
    if (example->error.origin == ERROR_TIMEOUT)
        text_add(&finding.message, ", with %s", example->error.message);
    text_add(&finding.message, ". ");
    return finding;
}

void diagnosis_blame(struct diagnosis *diagnosis, struct new_finding *finding, const char *what,
                     const char *remedy)
{
    if (finding->rank_count == 0) {
        finding_discard(finding);
        return;
    }
    for (int i = 0; i < finding->rank_count; i++)
        diagnosis->is_explained[finding->ranks[i]] = true;
    text_add(&finding->message, finding->names_a_path ? "Suspected: " : "At fault: ");
    record_name_blamed(diagnosis->record, &finding->message, finding);
    text_add(&finding->message, ", %s.", what);
    text_add(&finding->remedy, "%s", remedy);
    diagnosis_add(diagnosis, finding);
}

void diagnosis_add(struct diagnosis *diagnosis, struct new_finding *finding)
{
    if (diagnosis->job_state->library_status && !diagnosis->has_quoted_library)
        text_add(&finding->message, " %s", diagnosis->job_state->library_status);
    diagnosis->has_quoted_library = true;
    record_add_finding(diagnosis->record, finding);
}

void diagnosis_add_dead_links(struct diagnosis *diagnosis, struct paths *paths,
                              const char *evidence)
{
    mark_paths_dead(diagnosis->record, paths);
    for (int i = 0; i < paths->count; i++) {
        const struct path *path = &paths->all[i];
        diagnosis->is_explained[path->ranks[0]] = diagnosis->is_explained[path->ranks[1]] = true;
    }
    paths_sort(paths);
    for (int at = 0, length; at < paths->count; at += length) {
        struct new_finding finding = diagnosis_start_finding(diagnosis, FINDING_DEAD_LINK);
        text_add(&finding.message, "Nothing passes between ");
        length = paths_describe(diagnosis->record, paths, at, &finding);
        text_add(&finding.message, ": %s.", evidence);
        const int *ends = paths->all[at].ranks;
        text_add(&finding.remedy, "%s",
                 record_same_node(diagnosis->record, ends[0], ends[1])
                     ? diagnosis->record->terms->node_remedy
                     : "Check the cable, the switch ports, the routes and any firewall between "
                       "the two ends.");
        diagnosis_add(diagnosis, &finding);
    }
}

// In the order of their first ranks, as job_join() would have.
static void number_nodes(struct record *record)
{
    int *last = NEW_ARRAY(int, record->rank_count); // the latest rank of each node
    record->nodes = 0;
    for (int rank = 0; rank < record->rank_count; rank++) {
        struct rank_record *entry = &record->ranks[rank];
        int node = record->nodes - 1;
        while (node >= 0 && strcmp(record->ranks[last[node]].host, entry->host) != 0)
            node--;
        entry->local_rank = node < 0 ? 0 : record->ranks[last[node]].local_rank + 1;
        entry->node = node < 0 ? record->nodes++ : node;
        last[entry->node] = rank;
    }
    free(last);
}

void diagnose_hosts(struct record *record, const struct job_state *job_state)
{
    if (record->rank_count != job_state->rank_count)
        record_set_rank_count(record, job_state->rank_count);
    if (record->ranks[0].node != NONE)
        return;
    struct rank_record *ranks = record->ranks;
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct rank_state *state = &job_state->states[rank];
        if (state->host[0]) {
            PUT(ranks[rank].host, "%s", state->host);
            PUT(ranks[rank].slurm_node, "%s", state->slurm_node);
        }
        for (int i = 0; i < MOST_TCP_PROBES; i++)
            if (state->tcp_probes[i].host[0])
                PUT(ranks[state->tcp_probes[i].ranks[1]].host, "%s", state->tcp_probes[i].host);
    }
    for (int rank = 0; rank < record->rank_count; rank++)
        if (!ranks[rank].host[0])
            return;
    number_nodes(record);
}
