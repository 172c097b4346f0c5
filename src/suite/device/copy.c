// Copies between pinned host memory and the device. Data is made on the device, goes out to the
// host and comes back, so that the device checks both ways at its own speed.
#include "suite/device/device.h"

enum { LEG_OUT, LEG_IN, LEG_COUNT };

static const struct figure FIGURES[] = {
    {"device-to-host", "copies to the host", offsetof(struct device_identity, copy_out_gb_s)},
    {"host-to-device", "copies from the host", offsetof(struct device_identity, copy_in_gb_s)},
    {"device-to-host-together", "copies to the host", .is_together = true},
    {"host-to-device-together", "copies from the host", .is_together = true},
};

static uint64_t bytes_of(uint64_t size, int calls)
{
    return size * (uint64_t)calls;
}

// Each call has a slot and data of its own.
static struct pattern_region region_of(const struct device_run *run)
{
    return (struct pattern_region){
        .pattern =
            pattern_copy(run->seed, run->call, DTYPE_UINT32, (uint32_t)run->session->job->rank),
        .base = run->buffer,
        .stride = run->plan->size,
        .count = run->plan->size / sizeof(uint32_t),
        .slots = (uint32_t)run->plan->calls,
    };
}

static bool prepare(struct device_run *run, int leg)
{
    struct pattern_region region = region_of(run);
    if (leg == LEG_IN)
        region.pattern = pattern_poison(DTYPE_UINT32);
    return run->memory->ops->fill(run->memory, &region);
}

static bool copy(struct device_run *run, int leg, int call, int mark)
{
    struct memory *memory = run->memory;
    uint64_t size = run->plan->size, at = bytes_of(size, call);
    return memory->ops->mark(memory, mark) &&
           memory->ops->copy(memory, run->buffer + at, (char *)run->pinned + at, size,
                             leg == LEG_IN ? COPY_TO_DEVICE : COPY_TO_HOST) &&
           memory->ops->mark(memory, mark + 1);
}

static bool check(struct device_run *run)
{
    struct pattern_region region = region_of(run);
    return run->memory->ops->check(run->memory, &region);
}

// The host's copy shows which way the damage was done.
static struct device_mismatch explain(struct device_run *run, uint64_t first)
{
    struct pattern_region region = region_of(run);
    first %= region.count * region.slots; // the tally itself came by the suspect link
    region.pattern.call += first / region.count;
    uint64_t index = first % region.count, expected = pattern_element(&region.pattern, index);
    uint32_t on_host = ((const uint32_t *)run->pinned)[first];
    if (on_host != expected)
        return (struct device_mismatch){LEG_OUT, index, expected, on_host};
    struct fetched back = device_fetch(run, (uint32_t *)run->buffer + first, sizeof on_host);
    return (struct device_mismatch){LEG_IN, index, expected, back.element};
}

static void put_size(struct result_key *key, uint64_t size)
{
    key->bytes = (int64_t)size;
    key->count = (int64_t)(size / sizeof(uint32_t));
}

static const struct device_work COPY = {
    .subject = {FIGURES, COUNT_OF(FIGURES),
                "Check that device's PCIe link with lspci -vv, what shares its PCIe switch, and "
                "that its rank may run on the CPUs near it.",
                "Do not train on this node yet. Look in dmesg for errors of PCIe and of memory, "
                "and reseat or replace the device."},
    .name = "copy",
    .dtype = DTYPE_UINT32,
    .legs = LEG_COUNT,
    .sizes = &copy_sizes,
    .device_bytes = bytes_of,
    .pinned_bytes = bytes_of,
    .prepare = prepare,
    .call = copy,
    .check = check,
    .explain = explain,
    .put_size = put_size,
};

static bool suits(const struct memory_ops *memory)
{
    return memory->copy != NULL;
}

static void run(struct session *session)
{
    device_test(session, &COPY,
                suits(session->backend->memory->ops) ? NULL
                                                     : "this back end has no device to copy to");
}

const struct test copy_test = {.suits = suits, .run = run};
