#include "measure/measure.h"

#include "base/numbers.h"

// The arena that small calls are spread over.
static const uint64_t HOST_BATCH_BYTES = 16 * MIB, DEVICE_BATCH_BYTES = 1024 * MIB;
enum { SLOT_OVERHEAD = 4 * MEMORY_ALIGNMENT, SMALLEST_CALL = 1024 };

static uint64_t scratch_for(const struct session *session, uint64_t bytes)
{
    const struct transport_ops *ops = session->backend->transport->ops;
    return ops->takes_scratch ? lesser_of(bytes, ops->split_above ? ops->split_above : bytes) : 0;
}

// No collective's two buffers are larger than its size in bytes.
uint64_t arena_for(uint64_t bytes, bool in_place)
{
    return (in_place ? 1 : 2) * bytes + SLOT_OVERHEAD;
}

static uint64_t need_for(const struct session *session, uint64_t bytes, bool in_place)
{
    return arena_for(bytes, in_place) + scratch_for(session, bytes);
}

uint64_t arena_largest_size(const struct session *session, bool in_place)
{
    uint64_t bytes = 0;
    for (uint64_t bit = UINT64_C(1) << 60; bit > 0; bit /= 2)
        if (need_for(session, bytes | bit, in_place) <= session->room)
            bytes |= bit;
    return bytes;
}

uint64_t arena_need(const struct session *session, const struct trial *trial)
{
    return slot_bytes(trial, session->widest) +
           scratch_for(session, collective_bytes(trial, session->widest));
}

bool arena_fits(const struct session *session, const struct trial *trial)
{
    return slot_bytes(trial, session->widest) <= session->arena_bytes &&
           arena_need(session, trial) <= session->room;
}

uint64_t arena_limit_size(const struct session *session, uint64_t usual)
{
    uint64_t bytes = lesser_of(usual, (uint64_t)session->options->max_bytes);
    while (bytes > 0 && need_for(session, bytes, false) > session->room)
        bytes /= 2;
    return bytes;
}

// The largest size that fits, rounded down to three or four figures.
static uint64_t largest_to_type(const struct session *session)
{
    uint64_t largest =
                 arena_largest_size(session, session->options->placement == PLACEMENT_IN_PLACE),
             unit = 1;
    while (largest / unit >= UINT64_C(16) * 1024)
        unit *= 1024;
    return largest / unit * unit;
}

void arena_report_shortage(struct session *session, int test, const char *what, uint64_t need,
                           const char *remedy)
{
    const uint64_t *rooms = session_gather(session, &session->own_room, sizeof session->own_room);
    struct record *record = session_edit(session);
    if (!record)
        return;
    struct new_finding finding = finding_start(FINDING_OUT_OF_MEMORY, test);
    for (int rank = 0; rank < record->rank_count; rank++)
        if (rooms[rank] < need)
            finding_blame(&finding, rank);
    // What fits nowhere is no rank's fault.
    if (finding.rank_count == record->rank_count)
        finding.rank_count = 0;
    text_add(&finding.message, "%s needs %s of %s memory on each rank, and %s is free%s", what,
             label_bytes(need).chars, session_is_on_device(session) ? "device" : "host",
             label_bytes(session->room).chars, finding.rank_count > 0 ? " on " : "");
    if (finding.rank_count > 0)
        record_name_blamed(record, &finding.message, &finding);
    text_add(&finding.message, ".");
    if (test == NONE)
        text_add(&finding.message, " The largest size that fits is %s.",
                 label_bytes(largest_to_type(session)).chars);
    text_add(&finding.remedy, "%s", remedy);
    record_add_finding(record, &finding);
    session_commit(session, true);
}

static void report_size(struct session *session, uint64_t size, bool in_place)
{
    uint64_t largest = largest_to_type(session);
    char what[SENTENCE_BYTES], remedy[SENTENCE_BYTES];
    PUT(what, "A size of %s", label_bytes(size).chars);
    PUT(remedy, "Use %s %s or less%s, or free the memory.",
        session->options->min_bytes > (int64_t)largest ? "-b and -e of" : "-e",
        label_size_option(largest).chars,
        in_place ? "" : ", or --placement in-place, which needs one buffer and not two");
    arena_report_shortage(session, NONE, what, need_for(session, size, in_place), remedy);
}

// What nccl-tests would share among its buffers on the smallest device; 0 if there is no telling.
static uint64_t nccl_tests_room(struct session *session)
{
    static const double GIB = 1 << 30;
    double total = (double)session->backend->memory->total_bytes;
    double negated = (1 + fmin(ceil(total / (16 * GIB)), 4)) * GIB - total;
    job_max(session->job, &negated, 1);
    return negated < 0 ? (uint64_t)-negated : 0;
}

bool arena_allocate(struct session *session, uint64_t named_size,
                    uint64_t (*wanted)(const struct session *))
{
    struct memory *memory = session->backend->memory;
    bool in_place = session->options->placement == PLACEMENT_IN_PLACE;
    uint64_t own_room = 0, size = greater_of(named_size, SMALLEST_CALL);
    uint64_t batch = memory->ops->is_device ? DEVICE_BATCH_BYTES : HOST_BATCH_BYTES;
    session_require(session, memory->ops->available(memory, &own_room));
    own_room /=
        (uint64_t)(memory->ops->is_device ? session->device_sharers : session->job->local_size);
    // A drop-in shortens its sweep, but must not pass on a device too full for nccl-tests.
    bool shortens = session->options->is_drop_in;
    uint64_t their_room = shortens ? nccl_tests_room(session) : 0;
    if (shortens)
        size = greater_of(lesser_of(size, their_room / 3), SMALLEST_CALL);

    // An allocation can fail though memory is free, so each failure lowers the estimate.
    for (bool is_reported = false;;) {
        double negated = -(double)own_room;
        job_max(session->job, &negated, 1);
        session->room = (uint64_t)-negated;
        session->own_room = own_room;
        if (!is_reported && need_for(session, size, in_place) > session->room) {
            report_size(session, size, in_place);
            is_reported = true;
        }
        if (is_reported && (!is_chosen(session->options->waived, FINDING_OUT_OF_MEMORY) ||
                            need_for(session, SMALLEST_CALL, false) > session->room))
            return false;
        if (shortens)
            session->size_limit = lesser_of(
                arena_largest_size(session, in_place),
                their_room ? their_room / (session->options->check > 0 ? 3 : 2) : UINT64_MAX);
        uint64_t least =
            greater_of(arena_for(SMALLEST_CALL, false), lesser_of(batch, session->room / 2));
        session->arena_bytes = greater_of(least, wanted(session));
        void *arena = NULL;
        session_require(session, backend_allocate(session->backend, session->arena_bytes, &arena));
        session->arena = arena;
        if (!job_any(session->job, !arena))
            return true;
        own_room = arena ? own_room : session->arena_bytes / 4 * 3;
        arena_release(session);
    }
}

void arena_release(struct session *session)
{
    void *arena = session->arena;
    session->arena = NULL;
    session_require(session,
                    !arena || backend_release(session->backend, arena, session->arena_bytes));
}
