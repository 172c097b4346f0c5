#include "judge/court.h"

#include <inttypes.h>

static const char *const PHASE_NAMES[] = {
    [PHASE_MPI_INIT] = "MPI_Init",          [PHASE_FIRST_EXCHANGE] = "the first exchange over MPI",
    [PHASE_DEVICE_SETUP] = "device set-up", [PHASE_COMM_SETUP] = "communicator set-up",
    [PHASE_TEARDOWN] = "teardown",          [PHASE_LEAVING] = "teardown",
    [PHASE_MPI_FINALIZE] = "MPI_Finalize",
};

void court_add_whereabouts(struct text *text, const struct testimony *said)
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

struct draft court_open_finding(const struct court *court, enum finding_id id)
{
    const struct testimony *witness = court->witness;
    struct draft draft = draft_finding(id, witness->test);
    text_add(&draft.message, "The job stopped in ");
    court_add_whereabouts(&draft.message, witness);
    if (witness->error.origin == ERROR_NONE)
        text_add(&draft.message, ", with no progress for %s s",
                 label_figure(witness->quiet_s).chars);
    text_add(&draft.message, ". ");
    return draft;
}

bool court_accuse(struct court *court, struct draft *draft, const char *what, const char *remedy)
{
    if (draft->rank_count == 0) {
        draft_discard(draft);
        return false;
    }
    for (int i = 0; i < draft->rank_count; i++)
        court->is_explained[draft->ranks[i]] = true;
    text_add(&draft->message, draft->names_a_path ? "Suspected: " : "At fault: ");
    record_name_blamed(court->record, &draft->message, draft);
    text_add(&draft->message, ", %s.", what);
    text_add(&draft->remedy, "%s", remedy);
    record_add_finding(court->record, draft);
    return true;
}

void court_file_dead_links(struct court *court, struct paths *paths, const char *evidence)
{
    for (int i = 0; i < paths->count; i++) {
        const struct path *path = &paths->all[i];
        record_link(court->record, path->ranks[0], path->ranks[1])->status = LINK_DEAD;
        record_link(court->record, path->ranks[1], path->ranks[0])->status = LINK_DEAD;
        court->is_explained[path->ranks[0]] = court->is_explained[path->ranks[1]] = true;
    }
    paths_sort(paths);
    for (int at = 0, length; at < paths->count; at += length) {
        struct draft draft = court_open_finding(court, FINDING_DEAD_LINK);
        text_add(&draft.message, "Nothing passes between ");
        length = paths_describe(court->record, paths, at, &draft);
        text_add(&draft.message, ": %s.", evidence);
        text_add(&draft.remedy, "Check the cable, the switch ports, the routes and any firewall "
                                "between the two ends.");
        record_add_finding(court->record, &draft);
    }
}
