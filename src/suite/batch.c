#include "suite/batch.h"

// A slot is [guard, output, guard][input], or without the input when the call is in place.
enum { GUARD_BYTES = 128 };

struct layout {
    uint64_t receive_at, receive_bytes, send_at, stride;
};

static uint64_t aligned(uint64_t bytes)
{
    return (bytes + MEMORY_ALIGNMENT - 1) / MEMORY_ALIGNMENT * MEMORY_ALIGNMENT;
}

static struct layout lay_out(const struct trial *trial, int ranks)
{
    unsigned size = dtype_size(trial->dtype);
    struct shape shape = trial->collective->shape(trial, ranks);
    struct layout layout = {
        .receive_at = aligned(GUARD_BYTES) + (uint64_t)trial->receive_shift * size,
        .receive_bytes = shape.receive_count * size,
    };
    layout.stride = aligned(layout.receive_at + layout.receive_bytes + GUARD_BYTES);
    layout.send_at = layout.receive_at;
    if (!trial->in_place) {
        layout.send_at = layout.stride + (uint64_t)trial->send_shift * size;
        layout.stride = aligned(layout.send_at + shape.send_count * size);
    }
    return layout;
}

uint64_t batch_slot_bytes(const struct trial *trial, int ranks)
{
    return lay_out(trial, ranks).stride;
}

// Walks the regions of one part of the slots.
struct cursor {
    const struct session *session;
    const struct batch *batch;
    enum damage part;
    int index;
    uint64_t at; // of the region, in elements of its buffer
    struct pattern_region region;
};

static bool next_region(struct cursor *cursor)
{
    const struct batch *batch = cursor->batch;
    const struct trial *trial = batch->trial;
    struct layout layout = lay_out(trial, trial->comm->size);
    struct stretch stretch;
    uint64_t offset;
    if (cursor->part == DAMAGE_BEFORE || cursor->part == DAMAGE_AFTER) {
        // Random and this rank's own, or an overrun could copy or reduce a guard onto itself.
        uint32_t source = 2 * (uint32_t)trial->comm->rank + (cursor->part == DAMAGE_AFTER);
        stretch =
            (struct stretch){pattern_copy(~trial->seed, batch->first_call, DTYPE_UINT8, source),
                             .count = GUARD_BYTES};
        offset = cursor->part == DAMAGE_BEFORE ? layout.receive_at - GUARD_BYTES
                                               : layout.receive_at + layout.receive_bytes;
        if (cursor->index > 0 || trial->count == 0)
            return false;
    } else {
        bool is_input = cursor->part == DAMAGE_INPUT;
        contents *describe = is_input ? trial->collective->input : trial->collective->output;
        if (!describe(trial, batch->first_call, cursor->index, &stretch))
            return false;
        offset =
            (is_input ? layout.send_at : layout.receive_at) + stretch.at * dtype_size(trial->dtype);
        // Keeps the pattern's vectors in step with a shifted buffer, which is the fast case.
        stretch.first += trial->receive_shift;
    }
    cursor->index++;
    cursor->at = stretch.at;
    cursor->region = (struct pattern_region){
        .pattern = stretch.pattern,
        .base = cursor->session->arena + offset,
        .stride = layout.stride,
        .first = stretch.first,
        .count = stretch.count,
        .slots = batch->calls,
    };
    return true;
}

static void drain(struct session *session, struct comm *comm)
{
    session_require(session, backend_wait(session->backend, comm));
}

static void fill_part(struct session *session, const struct batch *batch, enum damage part)
{
    struct memory *memory = session->backend->memory;
    for (struct cursor cursor = {session, batch, part, .index = 0}; next_region(&cursor);) {
        if (part == DAMAGE_OUTPUT)
            cursor.region.pattern = pattern_poison(batch->trial->dtype);
        session_require(session, memory->ops->fill(memory, &cursor.region));
    }
}

void batch_prepare(struct session *session, const struct batch *batch)
{
    if (!batch->trial->comm)
        return;
    if (!batch->trial->in_place)
        fill_part(session, batch, DAMAGE_OUTPUT);
    fill_part(session, batch, DAMAGE_INPUT);
    fill_part(session, batch, DAMAGE_BEFORE);
    fill_part(session, batch, DAMAGE_AFTER);
    drain(session, NULL);
}

static double between_marks(struct session *session, int from, int to)
{
    struct memory *memory = session->backend->memory;
    double seconds = 0;
    session_require(session, memory->ops->elapsed(memory, from, to, &seconds));
    return seconds;
}

double batch_run(struct session *session, const struct batch *batch, struct histogram *each)
{
    const struct trial *trial = batch->trial;
    struct comm *comm = trial->comm;
    if (!comm)
        return 0;
    struct memory *memory = session->backend->memory;
    struct pulse *pulse = session->job->pulse;
    struct layout layout = lay_out(trial, comm->size);
    transport_call *issue = comm->transport->ops->calls[trial->collective->kind(trial)];
    struct call call = {.count = trial->count,
                        .dtype = trial->dtype,
                        .op = trial->op,
                        .peer = trial->collective->has_root ? trial->root : trial->partner};
    int last_mark = each ? (int)batch->calls : 1;

    pulse_activity(pulse, ACTIVITY_CALLING);
    bool ok = memory->ops->mark(memory, 0);
    unsigned char *slot = session->arena;
    for (uint32_t done = 1; ok && done <= batch->calls; done++, slot += layout.stride) {
        call.send = slot + layout.send_at;
        call.receive = slot + layout.receive_at;
        pulse_call(pulse, done);
        ok = issue(comm, &call) &&
             (!trial->waits_for_each || backend_wait(session->backend, comm)) &&
             (!each || memory->ops->mark(memory, (int)done));
    }
    session_require(session, ok && (each || memory->ops->mark(memory, last_mark)));
    pulse_activity(pulse, ACTIVITY_AWAITING);
    drain(session, comm);
    pulse_activity(pulse, ACTIVITY_WORKING);

    for (int mark = 0; each && mark < last_mark; mark++)
        histogram_add(each, 1e6 * between_marks(session, mark, mark + 1));
    return between_marks(session, 0, last_mark);
}

static struct fetched fetch(struct session *session, const void *element, unsigned bytes)
{
    struct memory *memory = session->backend->memory;
    session_require(session, memory->ops->fetch(memory, element, bytes));
    drain(session, NULL);
    return *memory->ops->fetched(memory);
}

static void describe_first(struct session *session, const struct cursor *cursor, uint64_t place,
                           struct mismatch *mismatch)
{
    const struct pattern_region *region = &cursor->region;
    uint64_t slot = place / region->count, element = place % region->count;
    unsigned size = region->pattern.bits / 8;
    struct pattern pattern = region->pattern, poison = pattern_poison(cursor->batch->trial->dtype);
    pattern.call += slot;
    mismatch->damage = cursor->part;
    mismatch->call = pattern.call;
    mismatch->index = cursor->at + element;
    mismatch->element_bytes = size;
    mismatch->expected = pattern_element(&pattern, region->first + element);
    mismatch->actual =
        fetch(session, (const char *)region->base + slot * region->stride + element * size, size)
            .element;
    mismatch->is_unwritten =
        cursor->part == DAMAGE_OUTPUT && mismatch->actual == pattern_element(&poison, 0);
    if (cursor->part == DAMAGE_BEFORE)
        mismatch->index = GUARD_BYTES - 1 - element; // counted outwards, like the other guard
}

// With `first`, it stops at the first wrong region and describes it.
static void check_parts(struct session *session, const struct batch *batch, struct mismatch *first)
{
    struct memory *memory = session->backend->memory;
    bool checks_input = batch->trial->checks_input && !batch->trial->in_place;
    for (int part = 0; part < DAMAGE_INPUT + checks_input; part++) {
        for (struct cursor cursor = {session, batch, part, .index = 0}; next_region(&cursor);) {
            session_require(session, memory->ops->check(memory, &cursor.region));
            struct pattern_tally tally =
                first ? fetch(session, NULL, 0).tally : PATTERN_TALLY_CLEAN;
            if (tally.wrong > 0) {
                describe_first(session, &cursor, tally.first, first);
                return;
            }
        }
    }
}

struct mismatch batch_check(struct session *session, const struct batch *batch)
{
    struct mismatch mismatch = {.partner = batch->trial->partner, .call = batch->first_call};
    if (!batch->trial->comm || session->options->check == 0)
        return mismatch;
    check_parts(session, batch, NULL);
    mismatch.wrong = (int64_t)fetch(session, NULL, 0).tally.wrong;
    if (mismatch.wrong > 0)
        check_parts(session, batch, &mismatch);
    return mismatch;
}
