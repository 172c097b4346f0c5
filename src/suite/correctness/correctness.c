// Every type and operation, in and out of place, at counts and addresses that libraries get wrong.
#include "suite/test.h"

#include <string.h>

static const choice_set EVERY = ~(choice_set)0;

// A count is `base`, plus the largest count over `divisor` if there is one.
static const struct awkward {
    int base, divisor;
    unsigned send_shift, receive_shift;
} CASES[] = {
    {1, 0, 0, 0},   {2, 0, 1, 1},    {3, 0, 0, 1},    {7, 0, 3, 2},  {31, 0, 1, 0}, {127, 0, 0, 0},
    {256, 0, 1, 3}, {1021, 0, 2, 1}, {4097, 0, 0, 0}, {1, 32, 3, 0}, {-1, 4, 1, 1}, {0, 1, 0, 0},
};

static uint64_t largest_size(const struct session *session)
{
    return arena_limit_size(session, session_is_on_device(session) ? 16 * MIB : MIB);
}

static uint64_t arena_bytes(const struct session *session)
{
    return arena_for(largest_size(session), false);
}

static void check_counts(struct session *session, struct trial trial)
{
    uint64_t largest =
        greater_of(collective_count_for(&trial, largest_size(session), session->job->size), 1);
    trial.checks_input = trial.is_untimed = true;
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
    retest_if_wrong(session, &first_wrong, &outcome);
}

static bool has_variant(const struct session *session, const struct collective *collective,
                        const struct method *method)
{
    const struct variants *all = &session->backend->transport->variants;
    for (const struct variant *variant = all->list; variant < END_OF(all->list, all->count);
         variant++)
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
        if (session->options->check == 0)
            rows_skip(session, &trial, "-c 0 turned verification off");
        else if (!rows_skip_unsupported(session, &trial))
            check_counts(session, trial);
    }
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
    rows_each_choice(session, comm, EVERY, EVERY, check_choice);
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
    for (int i = 0; i < all->count && session->job->size > 1; i++) {
        session_enter_part(session, WHOLE_TEST, i + 1, 1, all->count + 1);
        has_any |= check_variant(session, &all->list[i].method);
    }
    if (!has_any)
        session_note(session, TEST_CORRECTNESS, "--variants was skipped: %s.",
                     session->job->size == 1 ? "one rank uses no algorithm"
                     : all->count > 0
                         ? "NCCL has no choice of algorithm for these collectives"
                         : "NCCL's log did not list its algorithms; see that NCCL_DEBUG_SUBSYS "
                           "does not exclude TUNING");
}

static void run(struct session *session)
{
    int variants = session->options->variants ? session->backend->transport->variants.count : 0;
    session_enter_part(session, WHOLE_TEST, 0, 1, variants + 1);
    rows_each_choice(session, session->world, EVERY, EVERY, check_choice);
    if (session->options->variants && session->options->check > 0)
        check_variants(session);
}

const struct test correctness_test = {.arena_bytes = arena_bytes, .run = run};
