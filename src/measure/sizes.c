#include "measure/sizes.h"

#include "base/numbers.h"
#include "measure/slot.h"
#include "suite/replay/replay.h"

#include <stdlib.h>

struct defaults {
    uint64_t sweep_end, correctness, links;
    uint64_t batch; // the arena that small calls are spread over
};
static const struct defaults HOST = {64 * MIB, 1 * MIB, 16 * MIB, 16 * MIB};
static const struct defaults DEVICE = {8192 * MIB, 16 * MIB, 256 * MIB, 1024 * MIB};
enum { SWEEP_START = 8, SLOT_OVERHEAD = 4 * MEMORY_ALIGNMENT, SMALLEST_CALL = 1024 };

static const struct defaults *defaults_of(const struct session *session)
{
    return session_is_on_device(session) ? &DEVICE : &HOST;
}

struct sweep sizes_sweep(const struct session *session)
{
    const struct options *options = session->options;
    struct sweep sweep = {(uint64_t)options->min_bytes, (uint64_t)options->max_bytes,
                          .is_open_ended = options->max_bytes == NONE};
    if (options->min_bytes == NONE)
        sweep.first = lesser_of(SWEEP_START, sweep.last);
    if (sweep.is_open_ended)
        sweep.last = greater_of(defaults_of(session)->sweep_end, sweep.first);
    return sweep;
}

// 0 after the last.
static uint64_t sizes_next(const struct session *session, const struct sweep *sweep, uint64_t bytes)
{
    int64_t step = options_step_bytes(session->options);
    uint64_t factor =
        session->options->step_factor > 1 ? (uint64_t)session->options->step_factor : 2;
    uint64_t next = bytes + (uint64_t)step;
    if (step == NONE && __builtin_mul_overflow(bytes, factor, &next))
        return 0;
    next = greater_of(next, 1);
    return next <= sweep->last ? next : 0;
}

static bool is_wanted_for(const struct wanted_size *wanted, const struct trial *trial)
{
    return (wanted->collective == NONE || collectives[wanted->collective] == trial->collective) &&
           (wanted->dtype == NONE || wanted->dtype == (int)trial->dtype) &&
           (wanted->op == NONE || wanted->op == (int)trial->op || !trial->collective->reduces);
}

bool sizes_take(const struct session *session, const struct trial *trial, struct sweep *sweep,
                uint64_t *bytes)
{
    *bytes = sweep->is_over ? UINT64_MAX : sweep->first;
    for (int i = 0; i < session->wanted_size_count; i++) {
        const struct wanted_size *wanted = &session->wanted_sizes[i];
        if (wanted->bytes >= sweep->least_wanted && is_wanted_for(wanted, trial))
            *bytes = lesser_of(*bytes, wanted->bytes);
    }
    if (!sweep->is_over && *bytes == sweep->first) {
        sweep->first = sizes_next(session, sweep, sweep->first);
        sweep->is_over = sweep->first == 0;
    }
    sweep->least_wanted = *bytes + 1;
    return *bytes != UINT64_MAX;
}

static uint64_t scratch_for(const struct session *session, uint64_t bytes)
{
    const struct transport_ops *ops = session->backend->transport->ops;
    return ops->takes_scratch ? lesser_of(bytes, ops->split_above ? ops->split_above : bytes) : 0;
}

// No collective's two buffers are larger than its size in bytes.
static uint64_t arena_for(uint64_t bytes, bool in_place)
{
    return (in_place ? 1 : 2) * bytes + SLOT_OVERHEAD;
}

static uint64_t need_for(const struct session *session, uint64_t bytes, bool in_place)
{
    return arena_for(bytes, in_place) + scratch_for(session, bytes);
}

static uint64_t largest_fitting(const struct session *session, bool in_place)
{
    uint64_t bytes = 0;
    for (uint64_t bit = UINT64_C(1) << 60; bit > 0; bit /= 2)
        if (need_for(session, bytes | bit, in_place) <= session->room)
            bytes |= bit;
    return bytes;
}

uint64_t sizes_need(const struct session *session, const struct trial *trial)
{
    return slot_bytes(trial, session->widest) +
           scratch_for(session, collective_bytes(trial, session->widest));
}

bool sizes_fit(const struct session *session, const struct trial *trial)
{
    return slot_bytes(trial, session->widest) <= session->arena_bytes &&
           sizes_need(session, trial) <= session->room;
}

static uint64_t capped(const struct session *session, uint64_t usual)
{
    uint64_t bytes = lesser_of(usual, (uint64_t)session->options->max_bytes);
    while (bytes > 0 && need_for(session, bytes, false) > session->room)
        bytes /= 2;
    return bytes;
}

uint64_t sizes_for_correctness(const struct session *session)
{
    return capped(session, defaults_of(session)->correctness);
}

uint64_t sizes_usual_for_links(const struct session *session)
{
    return defaults_of(session)->links;
}

uint64_t sizes_for_links(const struct session *session)
{
    return capped(session, defaults_of(session)->links);
}

// The sweep's last size that is no larger than `limit`, or 0.
static uint64_t last_size(const struct session *session, uint64_t limit)
{
    struct sweep sweep = sizes_sweep(session);
    sweep.last = lesser_of(sweep.last, limit);
    if (!is_chosen(session->options->tests, TEST_BANDWIDTH) || sweep.first > sweep.last)
        return 0;
    int64_t step = options_step_bytes(session->options);
    if (step != NONE)
        return sweep.last - (sweep.last - sweep.first) % (uint64_t)step;
    uint64_t bytes = sweep.first;
    for (uint64_t next; (next = sizes_next(session, &sweep, bytes));)
        bytes = next;
    return bytes;
}

// The largest size that a pass mark names, of those no larger than `limit`; or 0.
static uint64_t last_wanted(const struct session *session, uint64_t limit)
{
    uint64_t bytes = 0;
    for (int i = 0; i < session->wanted_size_count; i++)
        if (session->wanted_sizes[i].bytes <= limit)
            bytes = greater_of(bytes, session->wanted_sizes[i].bytes);
    return bytes;
}

// The largest size that the user named, and that must therefore fit.
static uint64_t asked_for(const struct session *session)
{
    struct sweep sweep = sizes_sweep(session);
    uint64_t named = last_size(session, sweep.is_open_ended ? sweep.first : sweep.last);
    return greater_of(SMALLEST_CALL, greater_of(named, last_wanted(session, UINT64_MAX)));
}

static uint64_t arena_wanted(const struct session *session, bool in_place)
{
    uint64_t fitting = largest_fitting(session, in_place);
    uint64_t sweep = greater_of(last_size(session, fitting), last_wanted(session, fitting));
    uint64_t other = greater_of(sizes_for_correctness(session), SMALLEST_CALL);
    if (is_chosen(session->options->tests, TEST_LINKS))
        other = greater_of(other, sizes_for_links(session));
    uint64_t for_batches = defaults_of(session)->batch;
    if (is_chosen(session->options->tests, TEST_LINKS) && !session_is_timed_on_host(session))
        for_batches =
            greater_of(for_batches, MOST_LINK_CALLS * arena_for(sizes_for_links(session), false));
    for_batches = lesser_of(for_batches, session->room / 2);
    uint64_t for_replay = replay_arena_bytes(session);
    if (for_replay <= session->room)
        for_batches = greater_of(for_batches, for_replay);
    return greater_of(greater_of(arena_for(sweep, in_place), arena_for(other, false)), for_batches);
}

void sizes_describe_shortage(const struct session *session, const struct record *record,
                             const uint64_t *rooms, uint64_t need, struct new_finding *finding)
{
    for (int rank = 0; rank < record->rank_count; rank++)
        if (rooms[rank] < need)
            finding_blame(finding, rank);
    // What fits nowhere is no rank's fault.
    if (finding->rank_count == record->rank_count)
        finding->rank_count = 0;
    text_add(&finding->message, " needs %s of %s memory on each rank, and %s is free",
             label_bytes(need).chars, session_is_on_device(session) ? "device" : "host",
             label_bytes(session->room).chars);
    if (finding->rank_count > 0) {
        text_add(&finding->message, " on ");
        record_name_blamed(record, &finding->message, finding);
    }
}

static void report_shortage(struct session *session, uint64_t own_room, bool in_place)
{
    uint64_t asked = asked_for(session), need = need_for(session, asked, in_place);
    uint64_t *rooms = job_gather(session->job, &own_room, sizeof own_room);
    struct record *record = session_edit(session);
    if (!record)
        return;
    struct new_finding finding = finding_start(FINDING_OUT_OF_MEMORY, NONE);

    // Rounded down to three or four figures, so that it can be typed.
    uint64_t largest = largest_fitting(session, in_place), unit = 1;
    while (largest / unit >= UINT64_C(16) * 1024)
        unit *= 1024;
    largest = largest / unit * unit;
    text_add(&finding.message, "A size of %s", label_bytes(asked).chars);
    sizes_describe_shortage(session, record, rooms, need, &finding);
    text_add(&finding.message, ". The largest size that fits is %s.", label_bytes(largest).chars);
    text_add(&finding.remedy, "Use %s %s or less%s, or free the memory.",
             session->options->min_bytes > (int64_t)largest ? "-b and -e of" : "-e",
             label_size_option(largest).chars,
             in_place ? "" : ", or --placement in-place, which needs one buffer and not two");
    record_add_finding(record, &finding);
    session_commit(session, true);
    free(rooms);
}

bool sizes_allocate(struct session *session)
{
    struct memory *memory = session->backend->memory;
    bool in_place = session->options->placement == PLACEMENT_IN_PLACE;
    uint64_t own_room = 0;
    session_require(session, memory->ops->available(memory, &own_room));
    own_room /=
        (uint64_t)(memory->ops->is_device ? session->device_sharers : session->job->local_size);

    // An allocation can fail though memory is free, so each failure lowers the estimate.
    for (bool is_reported = false;;) {
        double negated = -(double)own_room;
        job_max(session->job, &negated, 1);
        session->room = (uint64_t)-negated;
        session->own_room = own_room;
        if (!is_reported && need_for(session, asked_for(session), in_place) > session->room) {
            report_shortage(session, own_room, in_place);
            is_reported = true;
        }
        if (is_reported && (!is_chosen(session->options->waived, FINDING_OUT_OF_MEMORY) ||
                            need_for(session, SMALLEST_CALL, false) > session->room))
            return false;
        session->arena_bytes = arena_wanted(session, in_place);
        void *arena = NULL;
        session_require(session, backend_allocate(session->backend, session->arena_bytes, &arena));
        session->arena = arena;
        if (!job_any(session->job, !arena))
            return true;
        own_room = arena ? own_room : session->arena_bytes / 4 * 3;
        sizes_release(session);
    }
}

void sizes_release(struct session *session)
{
    if (session->arena)
        session_require(session,
                        backend_release(session->backend, session->arena, session->arena_bytes));
    session->arena = NULL;
}
