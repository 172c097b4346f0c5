// The simulator reads its settings once, so every scenario runs in fresh processes, one per rank.
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include "core/support.h"

#include <stdbool.h>

struct scenario {
    const char *name;
    void (*run)(void);
    int ranks;               // 0 means 1
    int ranks_per_host;      // 0 means all on one
    const char *environment; // NAME=VALUE, separated by spaces
    const char *fault;
    int expected[4]; // for `run` to interpret
    int signal;      // the one that must end the processes
};

struct suite {
    const char *name;
    const struct scenario *scenarios;
    size_t count;
};

int run_suite(const struct suite *suite);
// Each test program defines this. It runs in every rank, before the scenario's own settings.
void set_vendor_environment(void);

// The rest is for use inside a scenario.
extern const struct scenario *scenario;
extern int rank;

_Noreturn void fail_check(const char *file, int line, const char *text);
void check_equal(const char *file, int line, const char *text, long long actual, long long wanted);

#define CHECK(condition) ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, #condition))
#define EQUAL(actual, wanted) \
    check_equal(__FILE__, __LINE__, #actual, (long long)(actual), (long long)(wanted))
#define OK(call) EQUAL(call, 0)

// A barrier that does not use the simulator.
void meet_ranks(void);
// Every rank ends up with the bytes that `maker` has, up to 2 KiB.
void share_bytes_of(int maker, void *data, size_t bytes);
int rank_count(void);
int ranks_per_host(void);
void set_number(const char *variable, int value);
void pause_ms(unsigned milliseconds);

#endif
