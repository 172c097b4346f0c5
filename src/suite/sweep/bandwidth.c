// The size sweep.
#include "suite/sweep/judge/judge.h"
#include "suite/sweep/sweep.h"

static const double LONGEST_DEFAULT_CALL_SECONDS = 2;

static void note(struct session *session, const char *what, uint64_t bytes, const char *why)
{
    session_note(session, TEST_BANDWIDTH, "%s %s%s.", what, label_bytes(bytes).chars, why);
}

// Returns the seconds that a call took.
static double measure_size(struct session *session, const struct trial *trial)
{
    uint64_t split_above = session->backend->transport->ops->split_above;
    struct result_key key = row_key(session, trial);
    if (split_above && (uint64_t)key.bytes > split_above)
        note(session, "Larger calls are split into MPI calls of", split_above,
             ", since MPI counts in int");

    // A soak follows the largest size and the first.
    if (session->cycle == 0 && key.bytes > session->bandwidth_row.key.bytes)
        session->bandwidth_row = (struct followed_row){key};
    if (session->cycle == 0 && session->latency_row.key.test != TEST_BANDWIDTH)
        session->latency_row = (struct followed_row){key};
    return rows_measure(session, *trial);
}

// Leaves the largest size that was measured in `largest`. False if memory ran out first.
static bool climb(struct session *session, const bool is_measured[2], struct trial *largest)
{
    struct trial trial = *largest;
    struct sizes sweep = sizes_start(session);
    int sizes = 0;
    for (uint64_t bytes; !session->stop_signal && sizes_take(session, &trial, &sweep, &bytes);) {
        trial.count = collective_count_for(&trial, bytes, session->widest);
        trial.in_place = !is_measured[0];
        if (trial.count <= largest->count)
            continue;
        if (!arena_fits(session, &trial)) {
            note(session, "The sweep ends early: there is no memory for", bytes, "");
            return false;
        }
        if (sizes++ == MOST_SWEEP_SIZES) {
            note(session, "The sweep ends early, before", bytes, ": it has too many sizes");
            break;
        }
        *largest = trial;
        double seconds = 0;
        for (int in_place = 0; in_place < 2 && !session->stop_signal; in_place++) {
            trial.in_place = in_place;
            if (is_measured[in_place])
                seconds = measure_size(session, &trial);
        }
        if (seconds > LONGEST_DEFAULT_CALL_SECONDS && sweep.is_open_ended && !sweep.is_over) {
            note(session, "The sweep ends early, at", bytes, ": a call took over 2 s");
            sweep.is_over = true;
        }
    }
    return true;
}

static void sweep_choice(struct session *session, struct trial trial)
{
    // A placement that the library lacks is skipped, and the other is still measured.
    bool is_measured[2]; // out of place, in place
    for (int in_place = 0; in_place < 2; in_place++) {
        int other = in_place ? PLACEMENT_OUT_OF_PLACE : PLACEMENT_IN_PLACE;
        trial.in_place = in_place;
        is_measured[in_place] =
            session->options->placement != other && !rows_skip_unsupported(session, &trial);
    }
    if (!is_measured[0] && !is_measured[1])
        return;
    trial.graph_launches = session->options->graph_launches;
    trial.in_place = !is_measured[0];
    bool had_memory = climb(session, is_measured, &trial);
    if (session->stop_signal)
        return;
    if (trial.count == 0)
        rows_skip(session, &trial,
                  had_memory ? "every size is too small to give each rank an element"
                             : "there is no memory for its first size");
    else if (session->group_of && session->options->split != SPLIT_BY_RANK)
        groups_compare(session, &trial);
}

static void run(struct session *session)
{
    struct comm *comm =
        session->options->split == SPLIT_NONE ? session->world : groups_form(session);
    rows_each_choice(session, comm, SWEEP_DTYPES, SWEEP_OPS, sweep_choice);
    if (comm != session->world)
        session_disconnect(session, comm);
    session_release(session, session->group_of);
    session->group_of = NULL;
}

static void judge_soak(const struct session *session, struct record *record)
{
    judge_soak_slump(record, session->bandwidth_row.key.bytes,
                     session->options->tolerance_percent / 100);
}

const struct test bandwidth_test = {.named_size = sizes_largest_named,
                                    .arena_bytes = sizes_arena_bytes,
                                    .run = run,
                                    .judge_soak = judge_soak};
