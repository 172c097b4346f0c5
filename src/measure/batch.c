#include "measure/measure.h"

enum { GUARD_BYTES = 128 };

static uint64_t aligned(uint64_t bytes)
{
    return (bytes + MEMORY_ALIGNMENT - 1) / MEMORY_ALIGNMENT * MEMORY_ALIGNMENT;
}

// In place, the smaller buffer is share number `share` of the larger.
static struct slot lay_out(const struct trial *trial, int ranks, bool in_place, int share)
{
    unsigned size = dtype_size(trial->dtype);
    uint64_t one = trial->count * size, all = one * (uint64_t)ranks;
    struct slot slot = {
        .send_bytes = trial->collective->sends_shares ? all : one,
        .receive_bytes = trial->collective->receives_shares ? all : one,
        .guarded_at = aligned(GUARD_BYTES) + (uint64_t)trial->receive_shift * size,
        .in_place = in_place,
    };
    slot.guarded_bytes =
        in_place && slot.send_bytes > slot.receive_bytes ? slot.send_bytes : slot.receive_bytes;
    slot.stride = aligned(slot.guarded_at + slot.guarded_bytes + GUARD_BYTES);
    slot.send_at = slot.receive_at = slot.guarded_at;
    if (!in_place) {
        slot.send_at = slot.stride + (uint64_t)trial->send_shift * size;
        slot.stride = aligned(slot.send_at + slot.send_bytes);
    } else if (slot.send_bytes != slot.receive_bytes) {
        *(slot.send_bytes < slot.receive_bytes ? &slot.send_at : &slot.receive_at) +=
            (uint64_t)share * one;
    }
    return slot;
}

struct slot slot_of(const struct trial *trial)
{
    const struct transport_ops *ops = trial->comm->transport->ops;
    enum call_kind kind = trial->collective->kind;
    return lay_out(trial, trial->comm->size, trial->in_place || (ops->always_in_place >> kind & 1),
                   ops->shares_start >> kind & 1 ? 0 : trial->comm->rank);
}

uint64_t slot_bytes(const struct trial *trial, int ranks)
{
    return lay_out(trial, ranks, trial->in_place, 0).stride;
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
    if (trial->count == 0)
        return false;
    struct slot layout = slot_of(trial);
    struct stretch stretch;
    uint64_t offset;
    if (cursor->part == DAMAGE_BEFORE || cursor->part == DAMAGE_AFTER) {
        // Random and this rank's own, or an overrun could copy or reduce a guard onto itself.
        uint32_t source = 2 * (uint32_t)trial->comm->rank + (cursor->part == DAMAGE_AFTER);
        stretch =
            (struct stretch){pattern_copy(~trial->seed, batch->first_call, DTYPE_UINT8, source),
                             .count = GUARD_BYTES};
        offset = cursor->part == DAMAGE_BEFORE ? layout.guarded_at - GUARD_BYTES
                                               : layout.guarded_at + layout.guarded_bytes;
        if (cursor->index > 0)
            return false;
    } else {
        bool is_input = cursor->part == DAMAGE_INPUT;
        contents *describe = is_input ? trial->collective->input : trial->collective->output;
        if (!describe || !describe(trial, batch->first_call, cursor->index, &stretch))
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

static void poison_output(struct session *session, const struct batch *batch)
{
    const struct trial *trial = batch->trial;
    struct slot slot = slot_of(trial);
    struct cursor output = {session, batch, DAMAGE_OUTPUT, .index = 0},
                  input = {session, batch, DAMAGE_INPUT, .index = 0};
    bool is_covered = slot.in_place && slot.send_bytes >= slot.receive_bytes && next_region(&input);
    if (is_covered || !next_region(&output))
        return;
    output.region.pattern = pattern_poison(trial->dtype);
    output.region.base = session->arena + slot.receive_at;
    output.region.count = slot.receive_bytes / dtype_size(trial->dtype);
    struct memory *memory = session->backend->memory;
    session_require(session, memory->ops->fill(memory, &output.region));
}

// An earlier call's answer shows an unwritten element as poison does, and takes no pass over
// memory. Narrow types have too few values for that, and the search for a fault takes no chances.
static bool follows_clean_batch(const struct session *session, const struct batch *batch)
{
    const struct trial *trial = batch->trial;
    const struct clean_batch *clean = &session->clean;
    return clean->seed == trial->seed && clean->count == trial->count &&
           clean->next_call == batch->first_call && clean->calls >= batch->calls &&
           dtype_size(trial->dtype) >= 4 && !trial->is_untimed && !session->is_retesting;
}

void batch_prepare(struct session *session, struct batch *batch)
{
    batch->stale_calls = follows_clean_batch(session, batch) ? session->clean.calls : 0;
    session->clean = (struct clean_batch){0};
    if (!batch->trial->comm)
        return;
    if (batch->stale_calls == 0)
        poison_output(session, batch);
    static const enum damage FILLED[] = {DAMAGE_INPUT, DAMAGE_BEFORE, DAMAGE_AFTER};
    struct memory *memory = session->backend->memory;
    for (size_t i = 0; i < COUNT_OF(FILLED); i++)
        for (struct cursor cursor = {session, batch, FILLED[i], .index = 0}; next_region(&cursor);)
            session_require(session, memory->ops->fill(memory, &cursor.region));
    session_require(session, backend_wait(session->backend, NULL));
}

static struct fetched fetch(struct session *session, const void *element, unsigned bytes)
{
    struct memory *memory = session->backend->memory;
    session_require(session, memory->ops->fetch(memory, element, bytes));
    session_require(session, backend_wait(session->backend, NULL));
    return *memory->fetched;
}

static void describe_first(struct session *session, const struct cursor *cursor, uint64_t place,
                           struct mismatch *mismatch)
{
    const struct pattern_region *region = &cursor->region;
    uint64_t slot = place / region->count, element = place % region->count;
    unsigned size = region->pattern.bits / 8;
    uint32_t stale_calls = cursor->batch->stale_calls;
    struct pattern pattern = region->pattern;
    pattern.call += slot;
    struct pattern before = stale_calls ? pattern : pattern_poison(cursor->batch->trial->dtype);
    before.call -= stale_calls;
    mismatch->damage = cursor->part;
    mismatch->call = pattern.call;
    mismatch->index = cursor->at + element;
    mismatch->element_bytes = size;
    mismatch->expected = pattern_element(&pattern, region->first + element);
    mismatch->actual =
        fetch(session, (const char *)region->base + slot * region->stride + element * size, size)
            .element;
    mismatch->is_unwritten = cursor->part == DAMAGE_OUTPUT &&
                             mismatch->actual == pattern_element(&before, region->first + element);
    if (cursor->part == DAMAGE_BEFORE)
        mismatch->index = GUARD_BYTES - 1 - element; // counted outwards, like the other guard
}

// With `first`, it stops at the first wrong region and describes it.
static void check_parts(struct session *session, const struct batch *batch, struct mismatch *first)
{
    struct memory *memory = session->backend->memory;
    bool checks_input = batch->trial->checks_input && !slot_of(batch->trial).in_place;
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
    if (!batch->trial->comm)
        return mismatch;
    if (session->options->check > 0) {
        check_parts(session, batch, NULL);
        mismatch.wrong = (int64_t)fetch(session, NULL, 0).tally.wrong;
    }
    if (mismatch.wrong > 0)
        check_parts(session, batch, &mismatch);
    else
        session->clean = (struct clean_batch){batch->trial->seed, batch->trial->count,
                                              batch->first_call + batch->calls, batch->calls};
    // It takes two readers besides the sender to clear the sender. A reduction's other rank reads
    // the sender's input too, but not what a wire made of it.
    const struct collective *collective = batch->trial->collective;
    bool is_sender_a_reader = collective->reduces && session->job->node_count == 1;
    mismatch.has_one_reader =
        !collective->has_common_output || (!is_sender_a_reader && batch->trial->comm->size < 3);
    mismatch.is_alone = batch->trial->comm->size == 1;
    return mismatch;
}
