#include "suite/device/judge/plan.h"

#include "suite/device/judge/matrices.h"

#include <math.h>

const struct device_sizes copy_sizes = {64 << 10, 32 << 20, .growth = 8, .most_calls = 8};
const struct device_sizes compute_sizes = {64, LARGEST_MATRIX, .growth = 2,
                                           .most_calls = MOST_PRODUCTS};

// The size grows until a call on the fastest device is so long that its launch does not count.
static const double ENOUGH_SECONDS = 1e-3;
// Two tests with two retests each make six passes. That leaves half of their 10 s for setting up.
static const double PASS_SECONDS = 0.8, ROUND_SECONDS = 0.22;
enum { FEWEST_CALLS = 2 };

// A device that needs a larger size also gets more calls and rounds: the faster it is, the more a
// stray delay counts, and the longer it takes to reach its power limit. The trials warm up, too.
struct device_plan device_plan_make(const struct device_sizes *sizes, int turns,
                                    size_trier *try_size, void *context)
{
    struct device_plan plan = {0};
    struct size_trial trial;
    int calls = FEWEST_CALLS;
    for (uint64_t size = sizes->first;
         !plan.is_full_size && try_size(context, size, calls, FEWEST_CALLS, &trial);
         size *= sizes->growth) {
        plan.size = size;
        plan.calls = (int)fmax(FEWEST_CALLS, fmin(calls, ROUND_SECONDS / (turns * trial.slowest)));
        plan.rounds += plan.rounds < MOST_ROUNDS;
        plan.is_full_size = trial.fastest >= ENOUGH_SECONDS || size >= sizes->last;
        calls = 2 * calls < sizes->most_calls ? 2 * calls : sizes->most_calls;
    }
    return plan;
}

bool device_plan_allows_round(const struct device_plan *plan, int rounds, double seconds)
{
    return rounds == 0 || (rounds < plan->rounds && seconds + seconds / rounds <= PASS_SECONDS);
}
