// The size sweep.
#include "measure/rows.h"
#include "measure/sizes.h"
#include "measure/trace.h"
#include "suite/sweep/groups.h"
#include "suite/tests.h"

#include <stdlib.h>

static const double LONGEST_DEFAULT_CALL_SECONDS = 2;

static void note(struct session *session, const char *what, uint64_t bytes, const char *why)
{
    session_note(session, TEST_BANDWIDTH, "%s %s%s.", what, label_bytes(bytes).chars, why);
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

// A placement that the library lacks is skipped, and the other is still measured.
struct placements {
    bool is_measured[2]; // out of place, in place
};

static struct placements choose_placements(struct session *session, struct trial trial)
{
    struct placements placements = {0};
    int placement = session->options->placement;
    for (int in_place = placement == PLACEMENT_IN_PLACE;
         in_place <= (placement != PLACEMENT_OUT_OF_PLACE); in_place++) {
        trial.in_place = in_place;
        const char *obstacle = measure_obstacle(session, &trial);
        placements.is_measured[in_place] = !obstacle;
        if (obstacle)
            rows_record_skip(session, row_key(session, &trial), obstacle);
    }
    return placements;
}

// Returns the seconds that a call took.
static double measure_placements(struct session *session, struct trial *trial,
                                 const struct placements *placements)
{
    double seconds = 0;
    for (int in_place = 0; in_place < 2 && !session->stop_signal; in_place++) {
        if (!placements->is_measured[in_place])
            continue;
        trial->in_place = in_place;
        seconds = measure_size(session, trial);
    }
    return seconds;
}

// Leaves the largest size that was measured in `largest`. False if memory ran out first.
static bool climb(struct session *session, const struct placements *placements,
                  struct trial *largest)
{
    struct trial trial = *largest;
    struct sweep sweep = sizes_sweep(session);
    int sizes = 0;
    for (uint64_t bytes; !session->stop_signal && sizes_take(session, &trial, &sweep, &bytes);) {
        trial.count = collective_count_for(&trial, bytes, session->widest);
        trial.in_place = !placements->is_measured[0];
        if (trial.count <= largest->count)
            continue;
        if (!sizes_fit(session, &trial)) {
            note(session, "The sweep ends early: there is no memory for", bytes, "");
            return false;
        }
        if (sizes++ == MOST_SWEEP_SIZES) {
            note(session, "The sweep ends early, before", bytes, ": it has too many sizes");
            break;
        }
        *largest = trial;
        double seconds = measure_placements(session, &trial, placements);
        if (seconds > LONGEST_DEFAULT_CALL_SECONDS && sweep.is_open_ended && !sweep.is_over) {
            note(session, "The sweep ends early, at", bytes, ": a call took over 2 s");
            sweep.is_over = true;
        }
    }
    return true;
}

static void sweep_choice(struct session *session, struct trial trial)
{
    struct placements placements = choose_placements(session, trial);
    if (!placements.is_measured[0] && !placements.is_measured[1])
        return;
    trial.graph_launches = session->options->graph_launches;
    trial.in_place = !placements.is_measured[0];
    bool had_memory = climb(session, &placements, &trial);
    if (session->stop_signal)
        return;
    if (trial.count == 0)
        rows_record_skip(session, row_key(session, &trial),
                         had_memory ? "every size is too small to give each rank an element"
                                    : "there is no memory for its first size");
    else if (session->group_of && session->options->split != SPLIT_BY_RANK)
        groups_compare(session, &trial);
}

void test_bandwidth(struct session *session)
{
    struct comm *comm = groups_form(session);
    tests_each_choice(session, comm, 1 << DTYPE_FLOAT32, 1 << OP_SUM, sweep_choice);
    groups_dissolve(session, comm);
}
