#include "core/work.h"

#include "core/contention.h"
#include "core/settings.h"
#include "core/support.h"

#include <stdlib.h>
#include <string.h>

static uint64_t run_work(struct sim_task *task, uint64_t clock_ns)
{
    (void)clock_ns;
    struct sim_work *work = (struct sim_work *)task;
    int device = sim_stream_device(work->stream);
    uint64_t start_ns = sim_now_ns();
    sim_strike_device(&work->effects, device);
    if (work->effects.has[SIM_STALL] || sim_device_frozen(device))
        sim_sleep_until(SIM_NEVER);
    if (sim_device_error(device))
        return 0;
    sim_sleep_until(start_ns + work->effects.delay_ns);
    struct sim_use use = sim_use_begin(SIM_PCIE, work->takes_pcie && sim_part_is_shared(SIM_PCIE));
    if (!work->effects.has[SIM_STALE] && !work->perform(work))
        sim_device_fail(device, SIM_ILLEGAL_ADDRESS);
    else if (work->effects.has[SIM_FLIP] && work->output)
        ((unsigned char *)work->output)[work->bytes / 2] ^= 1;
    uint64_t cost_ns =
        work->effects.delay_ns + (uint64_t)((double)work->cost_ns / work->effects.intra_factor);
    if (work->in_graph)
        cost_ns -= sim_launch_share_ns(sim_local_cost_ns(0));
    sim_sleep_until(start_ns + cost_ns);
    if (sim_use_contended(&use))
        sim_sleep_until(start_ns + (cost_ns *= 2));
    sim_use_end(&use);
    return cost_ns;
}

static void release_work(struct sim_task *task)
{
    free(task);
}

static void draw_faults(struct sim_work *work, enum sim_occasion occasion)
{
    work->effects = sim_faults_for(
        &(struct sim_call){.function = work->function, .bytes = work->bytes, .occasion = occasion});
}

static void replay_work(const struct sim_task *task, struct sim_stream *stream)
{
    const struct sim_work *captured = (const struct sim_work *)task;
    struct sim_work *work = memcpy(sim_allocate(captured->size), captured, captured->size);
    work->stream = stream;
    work->in_graph = true;
    draw_faults(work, SIM_REPLAYED);
    sim_stream_enqueue(stream, &work->task);
}

struct sim_work sim_work_for(const char *function, uint64_t bytes, struct sim_stream *stream)
{
    struct sim_work work = {
        .task = {.run = run_work, .release = release_work, .replay = replay_work},
        .function = function,
        .stream = stream,
        .bytes = bytes,
        .cost_ns = sim_local_cost_ns(bytes),
    };
    draw_faults(&work, stream && sim_capture_of(stream) ? SIM_CAPTURED : SIM_DIRECT);
    return work;
}

void sim_work_over_pcie(struct sim_work *work)
{
    const struct sim_settings *settings = sim_settings();
    sim_part_attach(SIM_PCIE, settings->hostname);
    work->takes_pcie = true;
    work->cost_ns = sim_local_cost_ns(0) + (uint64_t)((double)work->bytes / settings->pcie_gb_s);
}

void sim_work_submit(struct sim_work *work, size_t size)
{
    work->size = size;
    sim_stream_enqueue(work->stream, &work->task);
}
