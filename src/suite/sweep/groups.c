#include "suite/sweep/sweep.h"

#include "record/curves.h"
#include "suite/sweep/judge/judge.h"

// Equal for the ranks of one group, and no greater than the rank.
static int colour_of(const struct session *session, int rank)
{
    const struct options *options = session->options;
    if (options->split == SPLIT_NONE)
        return 0;
    if (options->split == SPLIT_NODE || options->split == SPLIT_RAIL)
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

void groups_check_fit(const struct options *options, int ranks, struct text *why)
{
    int64_t size = options->rank_split.operand;
    if (options->split >= SPLIT_BLOCK && ranks % size != 0)
        text_complain(why,
                      "--split: %s:%" PRId64
                      " does not fit a job of %d rank%s; choose a number that divides %d",
                      split_names[options->split], size, ranks, plural(ranks), ranks);
}

void sweep_warn_of_no_traffic(struct session *session, const char *cause, const char *remedy)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    struct new_finding finding = finding_start(FINDING_COVERAGE, TEST_BANDWIDTH);
    finding.severity = SEVERITY_WARN;
    text_add(&finding.message, "%s, so the sweep tested no communication.", cause);
    text_add(&finding.remedy, "%s", remedy);
    record_add_finding(record, &finding);
    session_commit(session, false);
}

int *groups_number(const struct session *session)
{
    int size = session->job->size, count = 0;
    int *group_of = NEW_ARRAY(int, size), *counted_as = NEW_ARRAY(int, size); // by colour, from 1
    for (int rank = 0; rank < size; rank++) {
        int *number = &counted_as[colour_of(session, rank)];
        *number = *number ? *number : ++count;
        group_of[rank] = *number - 1;
    }
    free(counted_as);
    return group_of;
}

struct comm *groups_form(struct session *session)
{
    int size = session->job->size, *members = NEW_ARRAY(int, size);
    const int *group_of = session->group_of = session_hold(session, groups_number(session), free);
    int *node_of = NEW_ARRAY(int, size); // each group's first rank
    bool spans_nodes = false;
    for (int rank = 0; rank < size; rank++) {
        if (members[group_of[rank]]++ == 0)
            node_of[group_of[rank]] = session->job->node_of[rank];
        spans_nodes |= node_of[group_of[rank]] != session->job->node_of[rank];
    }
    free(node_of);
    session->widest = 0;
    for (int group = 0; group < size && members[group] > 0; group++) {
        session->widest = (int)greater_of(session->widest, members[group]);
        session->narrowest = (int)lesser_of(session->narrowest, members[group]);
    }
    free(members);
    if (session->widest == 1 && size > 1)
        sweep_warn_of_no_traffic(session, "The split leaves each rank in a group of its own",
                                 "Run it without the split, or on more ranks.");
    struct record *record = session_edit(session);
    if (record) {
        record->groups_inside_nodes = !spans_nodes;
        session_commit(session, false);
    }
    return session_connect(session, group_of[session->job->rank], PURPOSE_GROUP, NULL);
}

void groups_compare(struct session *session, const struct trial *largest)
{
    struct trial trial = *largest;
    trial.seed = session_next_seed(session);
    int64_t bytes = row_key(session, &trial).bytes;
    const char *obstacle = session->device_sharers > 1 ? "ranks share devices"
                           : bytes < LARGE_BYTES       ? "the sweep ends below 1 MiB"
                                                       : NULL;
    struct group_reading mine = {.group = session->group_of[session->job->rank]};
    struct outcome outcome = {.minds_cpu = true};
    for (int sample = 0; sample < GROUP_SAMPLES && !obstacle && !session->stop_signal; sample++) {
        outcome.seconds = outcome.cpu_wait = 0;
        measure_batch(session, &trial, 1, TIMED, &outcome);
        mine.seconds[sample] = outcome.seconds / trial_launch_calls(&trial);
        mine.cpu_wait[sample] = outcome.cpu_wait;
    }
    const struct group_reading *all = session_gather(session, &mine, sizeof mine);
    struct record *record = session->stop_signal ? NULL : session_edit(session);
    if (record) {
        if (obstacle)
            groups_note_not_compared(record, obstacle);
        else
            judge_groups(record, all, bytes, session->options->tolerance_percent / 100,
                         session_is_timed_on_host(session));
        session_commit(session, false);
    }
    retest_if_wrong(session, &trial, &outcome);
}
