#include "judge/court.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
    if (witness->error.origin == ERROR_TIMEOUT)
        text_add(&draft.message, ", with %s", witness->error.message);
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
    court_file(court, draft);
    return true;
}

void court_file(struct court *court, struct draft *draft)
{
    if (court->inquest->library_status && !court->has_quoted_library)
        text_add(&draft->message, " %s", court->inquest->library_status);
    court->has_quoted_library = true;
    record_add_finding(court->record, draft);
}

const char *court_remedy_inside_node(const struct court *court)
{
    if (strcmp(court->record->memory, "gaudi") == 0)
        return "Look at hl-smi, and for habanalabs errors in dmesg on that node.";
    if (strcmp(court->record->memory, "cuda") == 0)
        return "Look for Xid errors in dmesg on that node, and check its NVLinks (nvidia-smi "
               "nvlink "
               "-s) and that ACS and the IOMMU are off. If NCCL_P2P_DISABLE=1 cures it, "
               "peer-to-peer access is broken.";
    return "Check that /dev/shm has room on that node, and look at the processes with gdb or "
           "pstack.";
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

void court_file_dead_links(struct court *court, struct paths *paths, const char *evidence)
{
    mark_dead(court->record, paths);
    for (int i = 0; i < paths->count; i++) {
        const struct path *path = &paths->all[i];
        court->is_explained[path->ranks[0]] = court->is_explained[path->ranks[1]] = true;
    }
    paths_sort(paths);
    for (int at = 0, length; at < paths->count; at += length) {
        struct draft draft = court_open_finding(court, FINDING_DEAD_LINK);
        text_add(&draft.message, "Nothing passes between ");
        length = paths_describe(court->record, paths, at, &draft);
        text_add(&draft.message, ": %s.", evidence);
        const int *ends = paths->all[at].ranks;
        text_add(&draft.remedy, "%s",
                 record_same_node(court->record, ends[0], ends[1])
                     ? court_remedy_inside_node(court)
                     : "Check the cable, the switch ports, the routes and any firewall between "
                       "the two ends.");
        court_file(court, &draft);
    }
}
