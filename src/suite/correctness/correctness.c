// Every type and operation, in and out of place, at counts and addresses that libraries get wrong.
#include "base/alloc.h"
#include "measure/rows.h"
#include "measure/sizes.h"
#include "measure/trace.h"
#include "suite/tests.h"

#include <string.h>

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

static bool has_variant(const struct session *session, const struct collective *collective,
                        const struct method *method)
{
    const struct variants *all = &session->backend->transport->variants;
    for (const struct variant *variant = all->list; variant < all->list + all->count; variant++)
        if (strcmp(label_method(&variant->method).chars, label_method(method).chars) == 0)
            return variant->calls >> collective->kind & 1;
    return false;
}

static void check_choice(struct session *session, struct trial trial)
{
    const struct method *variant = &trial.comm->variant;
    if (variant->algorithm[0] && !has_variant(session, trial.collective, variant))
        return;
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

static void check_all(struct session *session, struct comm *comm)
{
    tests_each_choice(session, comm, ~(choice_set)0, ~(choice_set)0, check_choice);
}

// False if none of the chosen collectives can run that way.
static bool check_variant(struct session *session, const struct method *variant)
{
    bool is_usable = false;
    for (int i = 0; i < collective_count; i++)
        is_usable |= is_chosen(session->options->collectives, i) &&
                     has_variant(session, collectives[i], variant);
    if (!is_usable || session->stop_signal)
        return is_usable;
    struct comm *comm = session_connect(session, 0, PURPOSE_VARIANT, variant);
    comm->crosses_network = session->job->node_count > 1 && !comm->transport->variants.is_one_node;
    check_all(session, comm);
    session_disconnect(session, comm);
    return true;
}

// Only those that NCCL allows itself: forced on it elsewhere, LL128 corrupts data on sound
// hardware.
static void check_variants(struct session *session)
{
    struct variants *all = &session->backend->transport->variants;
    job_broadcast(session->job, REPORTER, all, sizeof *all);
    bool has_any = false;
    for (int i = 0; i < all->count && session->job->size > 1; i++)
        has_any |= check_variant(session, &all->list[i].method);
    if (!has_any)
        session_note(session, TEST_CORRECTNESS, "--variants was skipped: %s.",
                     session->job->size == 1 ? "one rank uses no algorithm"
                     : all->count > 0
                         ? "NCCL has no choice of algorithm for these collectives"
                         : "NCCL's log did not list its algorithms; see that NCCL_DEBUG_SUBSYS "
                           "does not exclude TUNING");
}

void test_correctness(struct session *session)
{
    check_all(session, session->world);
    if (session->options->variants && session->options->check > 0)
        check_variants(session);
}
