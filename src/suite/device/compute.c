// Every device multiplies the same matrices, and checks each product against the host's answer.
#include "suite/device/device.h"
#include "suite/device/judge/matrices.h"

_Static_assert(2 * MOST_PRODUCTS <= MEMORY_MARKS, "each product lies between two marks");

static const struct figure FIGURE = {"matmul", "multiplies matrices",
                                     offsetof(struct device_identity, compute_tflops)};

// Two factors, their product, and the columns of the answer.
static uint64_t device_bytes(uint64_t size, int calls)
{
    (void)calls;
    return size * size * (2 * sizeof(uint16_t) + sizeof(float)) +
           COLUMN_PERIOD * size * sizeof(float);
}

static uint64_t pinned_bytes(uint64_t size, int calls)
{
    (void)calls;
    return matrices_bytes(size);
}

static struct product product_of(const struct device_run *run)
{
    uint64_t size = run->plan->size, elements = size * size;
    uint16_t *rows = (uint16_t *)run->buffer, *columns = rows + elements;
    float *result = (float *)(columns + elements);
    return (struct product){rows,           columns,      result, result + elements,
                            (uint32_t)size, COLUMN_PERIOD};
}

static bool open_library(struct memory *memory, struct obstacle *obstacle)
{
    return memory->ops->open_blas(memory, obstacle);
}

static bool repeat_on_device(struct memory *memory, void *device, uint64_t bytes, void *period,
                             uint64_t period_bytes)
{
    bool ok = true;
    for (uint64_t at = 0; ok && at < bytes; at += period_bytes)
        ok = memory->ops->copy(memory, (char *)device + at, period,
                               lesser_of(period_bytes, bytes - at), COPY_TO_DEVICE);
    return ok;
}

static bool load(struct device_run *run)
{
    uint64_t size = run->plan->size, line = size * sizeof(uint16_t);
    struct matrices host = matrices_at(run->pinned, size);
    struct product device = product_of(run);
    matrices_fill(&host, size, run->seed);
    return repeat_on_device(run->memory, device.rows, size * line, host.rows, ROW_PERIOD * line) &&
           repeat_on_device(run->memory, device.columns, size * line, host.columns,
                            COLUMN_PERIOD * line) &&
           run->memory->ops->copy(run->memory, device.answer, host.answer,
                                  COLUMN_PERIOD * size * sizeof(float), COPY_TO_DEVICE);
}

static bool multiply(struct device_run *run, int leg, int call, int mark)
{
    (void)leg, (void)call;
    struct memory *memory = run->memory;
    const struct memory_ops *ops = memory->ops;
    struct product product = product_of(run);
    struct pattern_region poison = {pattern_poison(DTYPE_FLOAT32), product.result,
                                    .count = run->plan->size * run->plan->size, .slots = 1};
    bool checks = run->session->options->check > 0;
    return (!checks || ops->fill(memory, &poison)) && ops->mark(memory, mark) &&
           ops->multiply(memory, &product) && ops->mark(memory, mark + 1) &&
           (!checks || ops->check_product(memory, &product));
}

static struct device_mismatch explain(struct device_run *run, uint64_t first)
{
    uint64_t size = run->plan->size, index = first >> 32;
    uint32_t expected;
    memcpy(&expected, &matrices_at(run->pinned, size).answer[index % (COLUMN_PERIOD * size)],
           sizeof expected);
    return (struct device_mismatch){0, index, expected, (uint32_t)first};
}

static void put_size(struct result_key *key, uint64_t size)
{
    key->count = (int64_t)size;
}

static const struct device_work COMPUTE = {
    .subject = {&FIGURE, 1,
                "Check that device's clocks, cooling and power limit, and that no other process "
                "is using it.",
                "Do not train on this device. Reset it, and have it replaced if the error "
                "returns."},
    .name = "matmul",
    .dtype = DTYPE_BFLOAT16,
    .legs = 1,
    .sizes = &compute_sizes,
    .warms_soak = true,
    .device_bytes = device_bytes,
    .pinned_bytes = pinned_bytes,
    .open = open_library,
    .load = load,
    .call = multiply,
    .explain = explain,
    .put_size = put_size,
};

static bool suits(const struct memory_ops *memory)
{
    return memory->multiply != NULL;
}

static void run(struct session *session)
{
    device_test(session, &COMPUTE,
                suits(session->backend->memory->ops) ? NULL
                                                     : "this back end cannot multiply matrices");
}

const struct test compute_test = {.suits = suits, .run = run};
