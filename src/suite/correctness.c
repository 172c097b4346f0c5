// Every type and operation, in and out of place, at counts and addresses that libraries get wrong.
#include "base/alloc.h"
#include "suite/rows.h"
#include "suite/sizes.h"
#include "suite/tests.h"
#include "suite/trace.h"

// A count is `base`, plus the largest count over `divisor` if there is one.
static const struct awkward {
    int base, divisor;
    unsigned send_shift, receive_shift;
} CASES[] = {
    {1, 0, 0, 0},   {2, 0, 1, 1},    {3, 0, 0, 1},    {7, 0, 3, 2},  {31, 0, 1, 0}, {127, 0, 0, 0},
    {256, 0, 1, 3}, {1021, 0, 2, 1}, {4097, 0, 0, 0}, {1, 32, 3, 0}, {-1, 4, 1, 1}, {0, 1, 0, 0},
};

static void check_counts(struct session *session, struct trial trial)
{
    uint64_t largest =
        collective_count_for(&trial, sizes_for_correctness(session), session->job->size);
    largest = largest > 0 ? largest : 1;
    trial.checks_input = true;
    trial.seed = session_next_seed(session);

    struct outcome outcome = {0};
    struct trial first_wrong = trial;
    for (size_t i = 0; i < COUNT_OF(CASES) && !session->stop_signal; i++) {
        const struct awkward *awkward = &CASES[i];
        int64_t count =
            awkward->base + (awkward->divisor ? (int64_t)largest / awkward->divisor : 0);
        if (count < 1 || (uint64_t)count > largest)
            continue;
        trial.count = (uint64_t)count;
        trial.send_shift = awkward->send_shift;
        trial.receive_shift = awkward->receive_shift;
        if (!outcome.anyone_saw_wrong)
            first_wrong = trial;
        measure_batch(session, &trial, 1, UNTIMED, &outcome);
    }
    trial.count = largest;
    if (!session->stop_signal || outcome.anyone_saw_wrong)
        rows_record(session, &trial, &outcome, row_key(session, &trial), NONE);
    trace_if_wrong(session, &first_wrong, &outcome);
}

static void check_choice(struct session *session, struct trial trial)
{
    for (int in_place = 0; in_place < 2 && !session->stop_signal; in_place++) {
        trial.in_place = in_place;
        const char *obstacle = session->options->check == 0 ? "-c 0 turned verification off"
                                                            : measure_obstacle(session, &trial);
        if (obstacle)
            rows_record_skip(session, row_key(session, &trial), obstacle);
        else
            check_counts(session, trial);
    }
}

void test_correctness(struct session *session)
{
    tests_each_choice(session, session->world, ~(choice_set)0, ~(choice_set)0, check_choice);
}
