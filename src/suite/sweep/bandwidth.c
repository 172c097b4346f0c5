// The size sweep.
#include "suite/sweep/sweep.h"

#include "suite/sweep/judge/judge.h"

enum { USUAL_START = 8 };

struct sizes sizes_start(const struct session *session)
{
    const struct options *options = session->options;
    struct sizes sizes = {(uint64_t)options->min_bytes, (uint64_t)options->max_bytes,
                          .is_open_ended = options->max_bytes == NONE};
    if (options->min_bytes == NONE)
        sizes.first = lesser_of(USUAL_START, sizes.last);
    if (sizes.is_open_ended)
        sizes.last = greater_of((session_is_on_device(session) ? 8192 : 64) * MIB, sizes.first);
    if (session->size_limit > 0 && sizes.last > session->size_limit) {
        sizes.last = session->size_limit;
        sizes.first = lesser_of(sizes.first, sizes.last);
    }
    return sizes;
}

// 0 after `last`.
static uint64_t size_after(const struct options *options, uint64_t bytes, uint64_t last)
{
    int64_t step = options_step_bytes(options);
    uint64_t factor = options->step_factor > 1 ? (uint64_t)options->step_factor : 2;
    uint64_t next = bytes + (uint64_t)step;
    if (step == NONE && __builtin_mul_overflow(bytes, factor, &next))
        return 0;
    next = greater_of(next, 1);
    return next <= last ? next : 0;
}

static bool is_wanted_for(const struct wanted_size *wanted, const struct trial *trial)
{
    return collectives[wanted->collective] == trial->collective &&
           wanted->dtype == (int)trial->dtype &&
           (wanted->op == NONE || wanted->op == (int)trial->op);
}

bool sizes_take(const struct session *session, const struct trial *trial, struct sizes *sizes,
                uint64_t *bytes)
{
    const struct sweep_plan *plan = session->inputs[TEST_BANDWIDTH];
    *bytes = sizes->is_over ? UINT64_MAX : sizes->first;
    for (int i = 0; i < plan->wanted_count; i++) {
        const struct wanted_size *wanted = &plan->wanted[i];
        if (wanted->bytes >= sizes->least_wanted && (!trial || is_wanted_for(wanted, trial)))
            *bytes = lesser_of(*bytes, wanted->bytes);
    }
    if (!sizes->is_over && *bytes == sizes->first) {
        sizes->first = size_after(session->options, sizes->first, sizes->last);
        sizes->is_over = sizes->first == 0;
    }
    sizes->least_wanted = *bytes + 1;
    return *bytes != UINT64_MAX;
}

// The largest of the sweep's own sizes up to `limit`, and of the pass marks' up to `marks_limit`.
static uint64_t largest_size(const struct session *session, uint64_t limit, uint64_t marks_limit)
{
    const struct sweep_plan *plan = session->inputs[TEST_BANDWIDTH];
    struct sizes sizes = sizes_start(session);
    uint64_t last = lesser_of(sizes.last, limit), bytes = sizes.first;
    int64_t step = options_step_bytes(session->options);
    if (sizes.first > last)
        bytes = 0;
    else if (step != NONE)
        bytes = last - (last - sizes.first) % (uint64_t)step;
    else
        for (uint64_t next; (next = size_after(session->options, bytes, last));)
            bytes = next;
    for (int i = 0; i < plan->wanted_count; i++)
        if (plan->wanted[i].bytes <= marks_limit)
            bytes = greater_of(bytes, plan->wanted[i].bytes);
    return bytes;
}

static uint64_t sizes_largest_named(const struct session *session)
{
    struct sizes sizes = sizes_start(session);
    return largest_size(session, sizes.is_open_ended ? sizes.first : sizes.last, UINT64_MAX);
}

static uint64_t sizes_arena_bytes(const struct session *session)
{
    bool in_place = session->options->placement == PLACEMENT_IN_PLACE;
    uint64_t fitting = arena_largest_size(session, in_place);
    uint64_t one = arena_for(largest_size(session, fitting, fitting), in_place);
    return one *
           lesser_of((uint64_t)session->options->aggregation, greater_of(session->room / one, 1));
}

static const double LONGEST_DEFAULT_CALL_SECONDS = 2;

static void note(struct session *session, const char *what, uint64_t bytes, const char *why)
{
    session_note(session, TEST_BANDWIDTH, "%s %s%s.", what, label_bytes(bytes).chars, why);
}

// As many as -m asks for, if each can have buffers of its own to be verified in.
static void aggregate(struct session *session, struct trial *trial, uint64_t bytes)
{
    uint64_t asked = (uint64_t)session->options->aggregation;
    uint64_t most = session->arena_bytes / slot_bytes(trial, session->widest);
    int in_graph = session->backend->transport->most_graph_calls;
    if (trial->graph_launches > 0 && in_graph > 0)
        most = lesser_of(most, (uint64_t)in_graph);
    if (most < asked && (trial->aggregated == 0 || trial->aggregated == asked))
        note(session, "Fewer calls than -m are aggregated from", bytes, ", since no more fit");
    trial->aggregated = (uint32_t)lesser_of(asked, most);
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

// Small sizes take equal times, and large ones a time that grows with them.
static double work_of_size(const struct session *session, uint64_t bytes)
{
    return 1 + (double)bytes / (double)((session_is_on_device(session) ? 512 : 4) * MIB);
}

static double work_of_sweep(const struct session *session, const struct trial *trial)
{
    struct sizes sweep = sizes_start(session);
    double work = 0;
    uint64_t bytes;
    for (int i = 0; i <= MOST_SWEEP_SIZES && sizes_take(session, trial, &sweep, &bytes) &&
                    bytes <= session->room;
         i++)
        work += work_of_size(session, bytes);
    return work;
}

// Leaves the largest size that was measured in `largest`. False if memory ran out first.
static bool climb(struct session *session, const bool is_measured[2], struct trial *largest)
{
    struct trial trial = *largest;
    struct sizes sweep = sizes_start(session);
    int sizes = 0;
    struct part outer = session->part;
    double done = 0, total = work_of_sweep(session, &trial);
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
        aggregate(session, &trial, bytes);
        *largest = trial;
        double seconds = 0;
        for (int in_place = 0; in_place < 2 && !session->stop_signal; in_place++) {
            trial.in_place = in_place;
            if (!is_measured[in_place])
                continue;
            double work = work_of_size(session, bytes) / (is_measured[0] + is_measured[1]);
            session_enter_part(session, outer, done, work, total);
            done += work;
            seconds = measure_size(session, &trial);
        }
        if (seconds > LONGEST_DEFAULT_CALL_SECONDS && sweep.is_open_ended && !sweep.is_over) {
            note(session, "The sweep ends early, at", bytes, ": a call took over 2 s");
            sweep.is_over = true;
        }
    }
    return true;
}

// As nccl-tests does, for scripts that only want to see the library start.
static void measure_empty_calls(struct session *session, const bool is_measured[2],
                                struct trial trial)
{
    for (int in_place = 0; in_place < 2 && !session->stop_signal; in_place++) {
        trial.in_place = in_place;
        if (is_measured[in_place])
            (void)rows_measure(session, trial);
    }
    sweep_warn_of_no_traffic(session, "Every size is too small to give each rank an element",
                             "Raise -e to test the data and the speed.");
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
    trial.is_swept = true;
    trial.waits_for_each = session->options->blocking > 0;
    // A meeting would give every group the time of the slowest.
    trial.meets_after_each = trial.waits_for_each && !session->group_of;
    trial.in_place = !is_measured[0];
    bool had_memory = climb(session, is_measured, &trial);
    if (session->stop_signal)
        return;
    if (trial.count == 0 && had_memory && session->options->is_drop_in)
        measure_empty_calls(session, is_measured, trial);
    else if (trial.count == 0)
        rows_skip(session, &trial,
                  had_memory ? "every size is too small to give each rank an element"
                             : "there is no memory for its first size");
    else if (session->group_of && session->options->split != SPLIT_BY_RANK)
        groups_compare(session, &trial);
}

static void run(struct session *session)
{
    if (session->size_limit > 0 && (uint64_t)session->options->max_bytes > session->size_limit)
        session_note(session, TEST_BANDWIDTH,
                     "Reducing maxBytes to %" PRIu64 " due to memory limitation",
                     session->size_limit);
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
