#include "measure/measure.h"

#include "base/clock.h"

const char *calls_obstacle(const struct transport *transport, const struct trial *trial)
{
    const struct collective *collective = trial->collective;
    struct call_case call = {collective->kind,
                             trial->dtype,
                             collective->reduces ? (int)trial->op : NONE,
                             trial->in_place,
                             trial->comm->size,
                             trial->comm->variant.algorithm,
                             trial->comm->crosses_network};
    const char *reason = transport->ops->lacks(transport, &call);
    if (reason)
        return reason;
    if (!transport_has(transport, collective->kind) && !collective->compose)
        return "the library has no such call";
    if (trial->in_place && (transport->ops->never_in_place >> collective->kind & 1))
        return "the library cannot make this call in place";
    return NULL;
}

// Everything is worked out beforehand, so that the timed loop holds little but the calls.
struct caller {
    struct session *session;
    const struct trial *trial;
    struct slot slot;
    struct message *messages; // NULL unless the call has to be built from them
    bool is_timed_on_host;
    double marks[MEMORY_MARKS];
};

static struct caller start_caller(struct session *session, const struct trial *trial)
{
    bool is_native = transport_has(trial->comm->transport, trial->collective->kind);
    return (struct caller){session, trial, slot_of(trial),
                           is_native ? NULL : NEW_ARRAY(struct message, 2 * trial->comm->size),
                           session_is_timed_on_host(session)};
}

static bool mark(struct caller *caller, int index)
{
    struct memory *memory = caller->session->backend->memory;
    if (!caller->is_timed_on_host)
        return memory->ops->mark(memory, index);
    caller->marks[index] = clock_now();
    return true;
}

static double between_marks(const struct caller *caller, int from, int to)
{
    if (caller->is_timed_on_host)
        return caller->marks[to] - caller->marks[from];
    struct memory *memory = caller->session->backend->memory;
    double seconds = 0;
    session_require(caller->session, memory->ops->elapsed(memory, from, to, &seconds));
    return seconds;
}

static bool issue(const struct caller *caller, const struct call *call)
{
    struct comm *comm = caller->trial->comm;
    if (!caller->messages)
        return comm->transport->ops->call(comm, call);
    int count = caller->trial->collective->compose(comm, call, caller->messages);
    return count == 0 || comm->transport->ops->exchange(comm, call, caller->messages, count);
}

static bool issue_all(struct caller *caller, uint32_t calls, bool marks_each)
{
    const struct trial *trial = caller->trial;
    struct session *session = caller->session;
    enum call_kind kind = trial->collective->kind;
    struct call call = {kind == CALL_SEND && !is_root(trial) ? CALL_RECEIVE : kind,
                        .count = trial->count,
                        .dtype = trial->dtype,
                        .op = trial->op,
                        .peer = trial->collective->has_root ? trial->root : trial->peer,
                        .in_place = caller->slot.in_place};
    bool ok = true, is_on_host = !session_is_on_device(session);
    unsigned char *slot = session->arena;
    const struct transport_ops *ops = trial->comm->transport->ops;
    uint32_t together = trial_launch_calls(trial);
    for (uint32_t done = 1; ok && done <= calls; done++, slot += caller->slot.stride) {
        call.send = slot + caller->slot.send_at;
        call.receive = slot + caller->slot.receive_at;
        // A program's small buffers are in cache, so the change of slot must not count as latency.
        if (is_on_host && done < calls) {
            __builtin_prefetch(slot + caller->slot.stride + caller->slot.send_at);
            __builtin_prefetch(slot + caller->slot.stride + caller->slot.receive_at, 1);
        }
        progress_call(session->job->progress, done);
        if (together > 1 && done % together == 1 && !ops->begin_group(trial->comm))
            return false;
        ok = issue(caller, &call);
        if (together > 1 && ok && done % together != 0)
            continue;
        // A group that has failed must be ended too.
        ok = (together == 1 || ops->end_group(trial->comm)) && ok &&
             (!trial->waits_for_each || backend_wait(session->backend, trial->comm));
        // A retest in pairs leaves ranks out.
        if (ok && trial->meets_after_each && !session->is_retesting) {
            job_align(session->job);
            progress_activity(session->job->progress, ACTIVITY_CALLING);
        }
        ok = ok && (!marks_each || mark(caller, (int)done));
    }
    return ok;
}

// Connecting happens inside the call, but holds up the devices of ranks that have returned from it.
// Once all have, any further wait is an ordinary one.
static void end_connecting(struct session *session, const struct batch *batch)
{
    if (!batch->may_connect)
        return;
    job_meet(session->job);
    progress_connecting(session->job->progress, false);
    progress_call(session->job->progress, batch->calls);
}

double calls_run(struct session *session, const struct batch *batch, struct histogram *each)
{
    struct memory *memory = session->backend->memory;
    struct progress *progress = session->job->progress;
    if (batch->may_connect)
        progress_connecting(progress, true);
    if (!batch->trial->comm) {
        end_connecting(session, batch);
        return 0;
    }
    struct caller caller = start_caller(session, batch->trial);
    int last_mark = each ? (int)batch->calls : 1;

    progress_activity(progress, ACTIVITY_CALLING);
    bool ok = mark(&caller, 0) &&
              (session->has_graph ? memory->ops->launch_graph(memory)
                                  : issue_all(&caller, batch->calls, each != NULL)) &&
              (each || mark(&caller, last_mark));
    free(caller.messages);
    session_require(session, ok);
    end_connecting(session, batch);
    progress_activity(progress, ACTIVITY_AWAITING);
    session_require(session, backend_wait(session->backend, batch->trial->comm));
    progress_activity(progress, ACTIVITY_WORKING);

    for (int at = 0; each && at < last_mark; at++)
        histogram_add(each, 1e6 * between_marks(&caller, at, at + 1));
    return between_marks(&caller, 0, last_mark);
}

static void abandon_graph(void *memory)
{
    (void)((struct memory *)memory)->ops->drop_graph(memory);
}

void calls_capture(struct session *session, const struct batch *batch)
{
    struct memory *memory = session->backend->memory;
    struct caller caller = start_caller(session, batch->trial);
    progress_activity(session->job->progress, ACTIVITY_CALLING);
    bool is_begun = memory->ops->begin_graph(memory);
    bool ok = is_begun && issue_all(&caller, batch->calls, false);
    free(caller.messages);
    // A capture that has failed must be ended too, or the stream would never be idle.
    session_require(session, is_begun && memory->ops->end_graph(memory));
    session_hold(session, memory, abandon_graph);
    session_require(session, ok);
    progress_activity(session->job->progress, ACTIVITY_WORKING);
    session->has_graph = true;
}

void calls_drop_graph(struct session *session)
{
    struct memory *memory = session->backend->memory;
    session->has_graph = false;
    session_forget(session, memory);
    session_require(session, memory->ops->drop_graph(memory));
}
