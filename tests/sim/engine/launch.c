// Puts operations on a stream, and plays the faults that decide whether they finish.
#include "core/memory.h"
#include "core/support.h"
#include "engine/request.h"

#include <stdlib.h>
#include <string.h>

struct launch {
    struct sim_task task;
    struct team *team;
    unsigned ticket;
    size_t count;
    struct operation operations[];
};

// A collective that its rank has already left. It runs later, on a copy of the input.
struct debt {
    struct sim_task task;
    struct team *team;
    struct operation operation;
    unsigned char input[];
};

static uint64_t run_debt(struct sim_task *task, uint64_t clock_ns)
{
    (void)clock_ns;
    struct debt *debt = (struct debt *)task;
    uint64_t cost_ns = 0;
    if (team_halted(debt->team) || !run_collective(debt->team, &debt->operation, &cost_ns))
        team_park(debt->team);
    return cost_ns;
}

static void release_debt(struct sim_task *task)
{
    struct debt *debt = (struct debt *)task;
    sim_futex_advance(&debt->team->debts_paid);
    team_release(debt->team);
    free(debt);
}

static void leave_early(struct team *team, const struct operation *operation)
{
    uint64_t bytes = operation->input ? operation->input_bytes : 0;
    struct debt *debt = sim_allocate(sizeof *debt + bytes);
    debt->task = (struct sim_task){.run = run_debt, .release = release_debt};
    debt->team = team;
    debt->operation = *operation;
    if (operation->input)
        debt->operation.input = memcpy(debt->input, operation->input, bytes);
    debt->operation.output = NULL;
    if (!team->debt_stream)
        team->debt_stream = sim_stream_create(team->device);
    team_retain(team);
    team->debts_made++;
    sim_stream_enqueue(team->debt_stream, &debt->task);
}

static bool pay_debts(struct team *team)
{
    return team_await(team, &team->debts_paid, team->debts_made);
}

static bool perform_collective(struct team *team, const struct operation *operation,
                               uint64_t *cost_ns)
{
    const bool *has = operation->effects.has;
    if (has[SIM_STALL] || has[SIM_DEAD_NIC])
        return false;
    if (!has[SIM_NO_WAIT])
        return pay_debts(team) && run_collective(team, operation, cost_ns);
    leave_early(team, operation);
    *cost_ns += sim_local_cost_ns(0);
    return true;
}

static void strike(struct team *team, const struct sim_effects *effects)
{
    sim_strike_device(effects, team->device);
    if (effects->has[SIM_ASYNC_ERROR])
        error_cell_set(&team->local_error, effects->code[SIM_ASYNC_ERROR],
                       "simulated asynchronous error");
}

static bool perform(const struct launch *launch, uint64_t *cost_ns)
{
    struct team *team = launch->team;
    if (!team_await(team, &team->launches_done, launch->ticket))
        return false;
    for (size_t i = 0; i < launch->count; i++)
        strike(team, &launch->operations[i].effects);
    bool has_transfers = false;
    for (size_t i = 0; i < launch->count; i++) {
        const struct operation *operation = &launch->operations[i];
        if (!is_collective(operation))
            has_transfers = true;
        else if (team_halted(team) || !perform_collective(team, operation, cost_ns))
            return false;
    }
    return !has_transfers ||
           (pay_debts(team) && run_transfers(team, launch->operations, launch->count, cost_ns));
}

static uint64_t run_launch(struct sim_task *task, uint64_t clock_ns)
{
    (void)clock_ns;
    const struct launch *launch = (struct launch *)task;
    uint64_t cost_ns = 0;
    if (!perform(launch, &cost_ns))
        team_park(launch->team);
    return cost_ns;
}

static void release_launch(struct sim_task *task)
{
    struct launch *launch = (struct launch *)task;
    sim_futex_advance(&launch->team->launches_done);
    team_release(launch->team);
    free(launch);
}

static struct launch *new_launch(struct team *team, const struct operation *operations,
                                 size_t count)
{
    struct launch *launch = sim_allocate(sizeof *launch + count * sizeof *operations);
    launch->team = team;
    launch->count = count;
    memcpy(launch->operations, operations, count * sizeof *operations);
    team_retain(team);
    return launch;
}

static void start_launch(struct launch *launch, struct sim_stream *stream)
{
    launch->task = (struct sim_task){.run = run_launch, .release = release_launch};
    launch->ticket = atomic_fetch_add(&launch->team->launches_issued, 1);
    sim_stream_enqueue(stream, &launch->task);
}

static bool buffers_live(const struct operation *operation)
{
    return (!operation->input || sim_memory_view_lives(operation->input, operation->input_bytes)) &&
           (!operation->output ||
            sim_memory_view_lives(operation->output, operation->output_bytes));
}

static void replay_captured(const struct sim_task *task, struct sim_stream *stream)
{
    const struct launch *captured = (const struct launch *)task;
    struct team *team = captured->team;
    struct launch *launch = new_launch(team, captured->operations, captured->count);
    for (size_t i = 0; i < launch->count; i++) {
        operation_draw_faults(team, &launch->operations[i], SIM_REPLAYED);
        if (team->aborted || !buffers_live(&launch->operations[i]))
            sim_device_fail(team->device, SIM_ILLEGAL_ADDRESS);
    }
    start_launch(launch, stream);
}

static void release_captured(struct sim_task *task)
{
    struct launch *captured = (struct launch *)task;
    captured->team->captured_launches--;
    team_release(captured->team);
    free(captured);
}

static void capture_launch(struct launch *launch, struct sim_stream *stream)
{
    struct team *team = launch->team;
    if (team->latest_capture != sim_capture_of(stream)) {
        team->latest_capture = sim_capture_of(stream);
        team->collectives_in_capture = 0;
    }
    for (size_t i = 0; i < launch->count; i++) {
        struct operation *operation = &launch->operations[i];
        operation->place_in_graph = is_collective(operation) ? ++team->collectives_in_capture : 1;
    }
    team->captured_launches++;
    launch->task = (struct sim_task){.release = release_captured, .replay = replay_captured};
    sim_stream_enqueue(stream, &launch->task);
}

void launch_operations(struct team *team, struct sim_stream *stream,
                       const struct operation *operations, size_t count)
{
    struct launch *launch = new_launch(team, operations, count);
    if (sim_capture_of(stream))
        capture_launch(launch, stream);
    else
        start_launch(launch, stream);
}

bool finish_operations(struct team *team)
{
    return team_await(team, &team->launches_done, team->launches_issued) && pay_debts(team);
}
