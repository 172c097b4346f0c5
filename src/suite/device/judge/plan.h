// How much work copy and compute do. Each pass has a budget of time, whatever the devices' speed.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_ROUNDS = 8, MOST_PRODUCTS = 128 };

struct device_sizes {
    uint64_t first, last, growth;
    int most_calls; // in each leg of a round
};
extern const struct device_sizes copy_sizes, compute_sizes;

// It is made in the first cycle, and is the same on all ranks.
struct device_plan {
    uint64_t size;
    int calls, rounds; // in each leg of a round; at most, in a pass
    bool is_full_size;
    double ended_at; // of the last cycle's test, on this rank's clock
};

// What a few calls at one size took, on all devices at once.
struct size_trial {
    double fastest; // seconds for one call, on the fastest device
    double slowest; // for one call of each leg, on the slowest
};

// Makes room for `most_calls`, and times `calls`. False if there is no room.
typedef bool size_trier(void *context, uint64_t size, int most_calls, int calls,
                        struct size_trial *trial);

// A round takes `turns` times as long as one device's share of it. The size is 0 if none fits.
struct device_plan device_plan_make(const struct device_sizes *sizes, int turns,
                                    size_trier *try_size, void *context);

// Whether a pass whose `rounds` have taken `seconds` makes another.
bool device_plan_allows_round(const struct device_plan *plan, int rounds, double seconds);
