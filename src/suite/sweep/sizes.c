#include "suite/sweep/sweep.h"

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

uint64_t sizes_largest_named(const struct session *session)
{
    struct sizes sizes = sizes_start(session);
    return largest_size(session, sizes.is_open_ended ? sizes.first : sizes.last, UINT64_MAX);
}

uint64_t sizes_arena_bytes(const struct session *session)
{
    bool in_place = session->options->placement == PLACEMENT_IN_PLACE;
    uint64_t fitting = arena_largest_size(session, in_place);
    return arena_for(largest_size(session, fitting, fitting), in_place);
}
