#include "hang/judge/diagnosis.h"

#include <inttypes.h>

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

static int by_ranks(const void *left, const void *right)
{
    const int *a = ((const struct link *)left)->ranks, *b = ((const struct link *)right)->ranks;
    return a[0] != b[0] ? a[0] - b[0] : a[1] - b[1];
}

// In one pass over the record's links, since a cut fabric has as many dead paths as ranks.
static void mark_dead(struct record *record, const struct paths *paths)
{
    struct link *dead = NEW_ARRAY(struct link, 2 * paths->count);
    for (int i = 0; i < 2 * paths->count; i++) {
        const int *ranks = paths->all[i / 2].ranks;
        dead[i] = (struct link){.ranks = {ranks[i % 2], ranks[1 - i % 2]}};
    }
    qsort(dead, 2 * (size_t)paths->count, sizeof *dead, by_ranks);
    size_t count = 0;
    for (int i = 0; i < 2 * paths->count; i++)
        if (count == 0 || by_ranks(&dead[count - 1], &dead[i]) != 0)
            dead[count++] = dead[i];

    for (int i = 0; i < record->link_count; i++) {
        struct link *found = bsearch(&record->links[i], dead, count, sizeof *dead, by_ranks);
        if (found)
            found->status = record->links[i].status = LINK_DEAD;
    }
    for (size_t i = 0; i < count; i++)
        if (dead[i].status != LINK_DEAD)
            record_new_link(record, dead[i].ranks[0], dead[i].ranks[1])->status = LINK_DEAD;
    free(dead);
}

void diagnosis_add_dead_links(struct diagnosis *diagnosis, struct paths *paths,
                              const char *evidence)
{
    mark_dead(diagnosis->record, paths);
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
