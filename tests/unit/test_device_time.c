// The time that copy and compute add to a run: their real plan, on a model of real nodes.
// `test_device_time -v` prints the times.
#include "base/alloc.h"
#include "suite/device/judge/judge.h"
#include "suite/device/judge/plan.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

// Assumed, and on the slow side. A node pins for one rank at a time.
static const double PIN_BYTES_S = 2e9, LOAD_BLAS_S = 2, LAUNCH_S = 1e-5, MEETING_S = 1e-3,
                    HOST_PRODUCT_S = 5e-6; // for each row of the matrix
static const double ONE_LANE_GB_S = 0.8, PCIE_1_GB_S = 3.2, LOWEST_CLOCK = 0.1;

static const struct node {
    const char *name;
    int devices;
    double copy_gb_s, tflops, memory_gb_s;
} NODES[] = {
    {"8 x B200, PCIe 5", 8, 52, 1745, 8000},  {"8 x H100, PCIe 5", 8, 52, 795, 3350},
    {"8 x MI300X, PCIe 5", 8, 48, 668, 5300}, {"8 x A100, PCIe 4", 8, 23, 271, 2000},
    {"16 x A100, PCIe 3", 16, 12, 271, 2000}, {"4 x L4, PCIe 4", 4, 23, 60, 300},
    {"4 x L4, PCIe 3", 4, 12, 60, 300},       {"4 x T4, PCIe 3", 4, 12, 0, 320},
};

// The slowest node of a job whose other nodes are healthy.
struct model {
    const struct node *node;
    int slow_links;
    double link_gb_s, clock; // of its slow devices
    double seconds;
};

static double copy_seconds(double gb_s, uint64_t size)
{
    return LAUNCH_S + (double)size / 1e9 / gb_s;
}

// Pairs of devices share a switch.
static double copy_seconds_together(const struct model *model, uint64_t size)
{
    return copy_seconds(fmin(model->link_gb_s, model->node->copy_gb_s / 2), size);
}

// Two fills and a check for each call, and both legs.
static double copy_round(const struct model *model, uint64_t size, int calls, double call_seconds)
{
    return calls * (2 * call_seconds + 3 * copy_seconds(model->node->memory_gb_s, size)) +
           4 * MEETING_S;
}

static bool try_copy(void *context, uint64_t size, int most_calls, int calls,
                     struct size_trial *trial)
{
    struct model *model = context;
    double slowest = copy_seconds_together(model, size);
    *trial = (struct size_trial){copy_seconds(model->node->copy_gb_s, size), 2 * slowest};
    model->seconds += model->node->devices * most_calls * (double)size / PIN_BYTES_S +
                      copy_round(model, size, calls, slowest);
    return true;
}

static double product_seconds(double tflops, uint64_t size)
{
    return LAUNCH_S + 2 * pow((double)size, 3) / 1e12 / tflops;
}

// The result is poisoned and checked for each call.
static double compute_round(const struct model *model, uint64_t size, int calls)
{
    return calls * (product_seconds(model->node->tflops * model->clock, size) +
                    2 * copy_seconds(model->node->memory_gb_s * model->clock, 4 * size * size)) +
           MEETING_S;
}

static bool try_compute(void *context, uint64_t size, int most_calls, int calls,
                        struct size_trial *trial)
{
    (void)most_calls;
    struct model *model = context;
    *trial = (struct size_trial){product_seconds(model->node->tflops, size),
                                 product_seconds(model->node->tflops * model->clock, size)};
    model->seconds += HOST_PRODUCT_S * (double)size +
                      copy_seconds_together(model, 4 * size * size) +
                      compute_round(model, size, calls);
    return true;
}

// Returns the rounds of one pass.
static int make_passes(struct model *model, const struct device_plan *plan, double round_seconds,
                       int passes)
{
    int rounds = 0;
    while (device_plan_allows_round(plan, rounds, rounds * round_seconds))
        rounds++;
    model->seconds += passes * rounds * round_seconds;
    assert_true(plan->is_full_size);
    return rounds;
}

struct cost {
    double seconds;
    int fewest_rounds;
};

static struct cost cost_of(struct model model, int passes)
{
    const struct node *node = model.node;
    struct device_plan plan = device_plan_make(&copy_sizes, node->devices + 1, try_copy, &model);
    double round =
        model.slow_links *
            copy_round(&model, plan.size, plan.calls, copy_seconds(model.link_gb_s, plan.size)) +
        (node->devices - model.slow_links) *
            copy_round(&model, plan.size, plan.calls, copy_seconds(node->copy_gb_s, plan.size)) +
        copy_round(&model, plan.size, plan.calls, copy_seconds_together(&model, plan.size));
    int rounds = make_passes(&model, &plan, round, passes);
    if (node->tflops == 0)
        return (struct cost){model.seconds, rounds};
    model.seconds += LOAD_BLAS_S;
    plan = device_plan_make(&compute_sizes, 1, try_compute, &model);
    int more = make_passes(&model, &plan, compute_round(&model, plan.size, plan.calls), passes);
    return (struct cost){model.seconds, more < rounds ? more : rounds};
}

static struct cost healthy(const struct node *node, int passes)
{
    return cost_of((struct model){node, 0, node->copy_gb_s, 1}, passes);
}

// Both tests find a slow device, and retest it.
static double worst_seconds(const struct node *node)
{
    double worst = 0;
    for (int step = 0; ONE_LANE_GB_S * pow(1.1, step) < node->copy_gb_s; step++) {
        double gb_s = ONE_LANE_GB_S * pow(1.1, step);
        for (int tenths = 1; tenths <= 10; tenths++) {
            struct model model = {node, gb_s < PCIE_1_GB_S ? 1 : node->devices, gb_s,
                                  tenths * LOWEST_CLOCK};
            worst = fmax(worst, cost_of(model, 1 + DEVICE_RETESTS).seconds);
            model.slow_links = 1;
            worst = fmax(worst, cost_of(model, 1 + DEVICE_RETESTS).seconds);
        }
    }
    return worst;
}

static void test_they_add_at_most_10_s_with_every_retest(void **state)
{
    (void)state;
    for (const struct node *node = NODES; node < NODES + COUNT_OF(NODES); node++) {
        assert_true(healthy(node, 1 + DEVICE_RETESTS).seconds <= 10);
        if (worst_seconds(node) > 10)
            fail_msg("%s: %.1f s", node->name, worst_seconds(node));
    }
}

static void test_eight_healthy_devices_have_time_for_three_rounds(void **state)
{
    (void)state;
    for (const struct node *node = NODES; node < NODES + COUNT_OF(NODES); node++)
        if (node->devices <= 8 && healthy(node, 1).fewest_rounds < 3)
            fail_msg("%s", node->name);
}

int main(int argc, char **argv)
{
    (void)argv;
    for (const struct node *node = NODES; argc > 1 && node < NODES + COUNT_OF(NODES); node++)
        printf("%-20s modelled: healthy %.1f s, worst %.1f s\n", node->name,
               healthy(node, 1).seconds, worst_seconds(node));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_they_add_at_most_10_s_with_every_retest),
        cmocka_unit_test(test_eight_healthy_devices_have_time_for_three_rounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
