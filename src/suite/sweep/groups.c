#include "suite/sweep/groups.h"

#include "base/alloc.h"
#include "measure/rows.h"
#include "measure/trace.h"
#include "suite/sweep/judge/groups.h"

#include <stdlib.h>

enum { SMALLEST_JUDGED_BYTES = 1 << 20 };

int groups_colour_of(const struct session *session, int rank)
{
    const struct options *options = session->options;
    if (options->split != SPLIT_BY_RANK)
        return options->split == SPLIT_NODE ? session->job->node_of[rank]
                                            : session->job->local_rank_of[rank];
    int64_t operand = options->rank_split.operand;
    switch (options->rank_split.operation) {
    case '&':
        return (int)(rank & operand);
    case '|':
        return (int)(rank & ~operand); // makes the same groups
    case '%':
        return (int)(rank % operand);
    default:
        return (int)(rank / operand);
    }
}

static void warn_of_lone_ranks(struct session *session)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    struct new_finding finding = finding_start(FINDING_COVERAGE, TEST_BANDWIDTH);
    finding.severity = SEVERITY_WARN;
    text_add(
        &finding.message,
        "The split leaves each rank in a group of its own, so the sweep tested no communication.");
    text_add(&finding.remedy, "Run it without the split, or on more ranks.");
    record_add_finding(record, &finding);
    session_commit(session, false);
}

struct comm *groups_form(struct session *session)
{
    if (session->options->split == SPLIT_NONE)
        return session->world;
    int size = session->job->size, count = 0;
    int *group_of = session->group_of = NEW_ARRAY(int, size);
    int *number_of_colour = NEW_ARRAY(int, size),
        *members = NEW_ARRAY(int, size); // numbers start at 1
    for (int rank = 0; rank < size; rank++) {
        int *number = &number_of_colour[groups_colour_of(session, rank)];
        *number = *number ? *number : ++count;
        members[group_of[rank] = *number - 1]++;
    }
    session->widest = session->narrowest = members[0];
    for (int group = 1; group < count; group++) {
        session->widest = members[group] > session->widest ? members[group] : session->widest;
        session->narrowest =
            members[group] < session->narrowest ? members[group] : session->narrowest;
    }
    free(number_of_colour);
    free(members);
    if (session->widest == 1 && size > 1)
        warn_of_lone_ranks(session);
    return session_connect(session, group_of[session->job->rank], PURPOSE_GROUP, NULL);
}

void groups_dissolve(struct session *session, struct comm *comm)
{
    if (session->group_of)
        session_disconnect(session, comm);
    free(session->group_of);
    session->group_of = NULL;
}

void groups_compare(struct session *session, const struct trial *largest)
{
    struct trial trial = *largest;
    trial.seed = session_next_seed(session);
    int64_t bytes = row_key(session, &trial).bytes;
    const char *obstacle = session->device_sharers > 1     ? "ranks share devices"
                           : bytes < SMALLEST_JUDGED_BYTES ? "the sweep ends below 1 MiB"
                                                           : NULL;
    struct group_reading mine = {.group = rows_group_of(session, session->job->rank)};
    struct outcome outcome = {.minds_cpu = true};
    for (int sample = 0; sample < GROUP_SAMPLES && !obstacle && !session->stop_signal; sample++) {
        outcome.seconds = outcome.cpu_wait = 0;
        measure_batch(session, &trial, 1, TIMED, &outcome);
        mine.seconds[sample] = outcome.seconds;
        mine.cpu_wait[sample] = outcome.cpu_wait;
    }
    struct group_reading *all = job_gather(session->job, &mine, sizeof mine);
    struct record *record = session->stop_signal ? NULL : session_edit(session);
    if (record) {
        if (obstacle)
            groups_note_not_compared(record, obstacle);
        else
            judge_groups(record, all, bytes, session->options->tolerance_percent / 100,
                         session_is_timed_on_host(session));
        session_commit(session, false);
    }
    free(all);
    trace_if_wrong(session, &trial, &outcome);
}
