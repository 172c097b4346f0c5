// The size sweep.
#include "suite/groups.h"
#include "suite/rows.h"
#include "suite/sizes.h"
#include "suite/tests.h"
#include "suite/trace.h"

#include <stdlib.h>

static const double LONGEST_DEFAULT_CALL_SECONDS = 2;

static void note(struct session *session, const char *what, uint64_t bytes, const char *why)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    record_add_note(record, TEST_BANDWIDTH, "%s %s%s.", what, label_bytes(bytes).chars, why);
    session_commit(session, false);
}

// Returns the seconds that a call took.
static double measure_size(struct session *session, struct trial *trial)
{
    uint64_t split_above = session->backend->transport->ops->split_above;
    struct result_key key = row_key(session, trial);
    if (split_above && (uint64_t)key.bytes > split_above)
        note(session, "Larger calls are split into MPI calls of", split_above,
             ", since MPI counts in int");

    struct outcome outcome = {0};
    trial->seed = session_next_seed(session);
    measure(session, trial, &outcome);
    double seconds = session->pace.call_seconds;
    if (outcome.iterations > 0 || outcome.anyone_saw_wrong)
        rows_record(session, trial, &outcome, key, NONE);
    free(outcome.each);
    trace_if_wrong(session, trial, &outcome);
    return seconds;
}

// False if the sweep has to end here.
static bool measure_placements(struct session *session, struct trial *trial, bool may_end_early)
{
    int placement = session->options->placement;
    uint64_t bytes = (uint64_t)row_key(session, trial).bytes;
    double seconds = 0;
    for (int in_place = placement == PLACEMENT_IN_PLACE;
         in_place <= (placement != PLACEMENT_OUT_OF_PLACE) && !session->stop_signal; in_place++) {
        trial->in_place = in_place;
        seconds = measure_size(session, trial);
    }
    if (!may_end_early || seconds <= LONGEST_DEFAULT_CALL_SECONDS)
        return true;
    note(session, "The sweep ends early, at", bytes, ": a call took over 2 s");
    return false;
}

static void sweep_choice(struct session *session, struct trial trial)
{
    trial.in_place = session->options->placement == PLACEMENT_IN_PLACE;
    const char *obstacle = measure_obstacle(session, &trial);
    struct sweep sweep = sizes_sweep(session);
    struct trial largest = trial;
    int sizes = 0;
    for (uint64_t bytes = sweep.first; !obstacle && !session->stop_signal;) {
        trial.count =
            trial.collective->count_for(bytes, dtype_size(trial.dtype), session->job->size);
        trial.in_place = session->options->placement == PLACEMENT_IN_PLACE;
        if (!sizes_fit(session, &trial)) {
            note(session, "The sweep ends early: there is no memory for", bytes, "");
            obstacle = sizes == 0 ? "there is no memory for its first size" : NULL;
            break;
        }
        bytes = sizes_next(session, &sweep, bytes);
        if (trial.count > largest.count) {
            largest = trial;
            if (!measure_placements(session, &trial, sweep.is_open_ended && bytes > 0))
                break;
            sizes++;
        }
        if (bytes == 0)
            break;
        if (sizes == MOST_SWEEP_SIZES) {
            note(session, "The sweep ends early, before", bytes, ": it has too many sizes");
            break;
        }
    }
    if (largest.count == 0 && !session->stop_signal)
        rows_record_skip(session, row_key(session, &trial),
                         obstacle ? obstacle : "every size is smaller than one element");
    else if (session->options->split != SPLIT_NONE)
        groups_compare(session, &largest);
}

void test_bandwidth(struct session *session)
{
    int group = rows_group_of(session, session->job->rank);
    struct comm *comm = group == NONE ? session->world : session_connect(session, group, "group");
    tests_each_choice(session, comm, 1 << DTYPE_FLOAT32, 1 << OP_SUM, sweep_choice);
    if (group != NONE)
        session_disconnect(session, comm);
}
