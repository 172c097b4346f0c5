#include "faults.h"

#include "tally.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static struct rule rules[MAX_RULES];
static int64_t matches[MAX_RULES];
static size_t rule_count;
static int own_rank;

__attribute__((constructor)) static void read_settings(void)
{
    const char *text = getenv("DDPSHIM_FAULT");
    rule_count = text ? parse_rules(text, rules) : 0;
    own_rank = world_rank();
}

struct call call_without_data(enum function function)
{
    return (struct call){function, 0, MPI_DATATYPE_NULL, MPI_OP_NULL, ANY, ANY};
}

static bool describes(const struct rule *rule, const struct call *call)
{
    int64_t bytes = (int64_t)call->bytes;
    return (rule->functions & BIT(call->function)) && bytes >= rule->min_bytes &&
           bytes <= rule->max_bytes &&
           (rule->peer == ANY || rule->peer == call->destination || rule->peer == call->source) &&
           (rule->type == MPI_DATATYPE_NULL || rule->type == call->type) &&
           (rule->op == MPI_OP_NULL || rule->op == call->op);
}

static bool strikes(const struct rule *rule, int64_t ordinal)
{
    return (rule->rank == ANY || rule->rank == own_rank) &&
           (rule->call == ANY || rule->call == ordinal) && ordinal >= rule->from &&
           ordinal % rule->every == 0;
}

static struct faults select_faults(const struct call *call, int64_t *delay_us)
{
    struct faults faults = {0};
    shim_lock();
    for (size_t i = 0; i < rule_count; i++) {
        if (!describes(&rules[i], call))
            continue;
        faults.armed |= BIT(rules[i].kind);
        if (strikes(&rules[i], ++matches[i])) {
            faults.due |= BIT(rules[i].kind);
            *delay_us += rules[i].delay_us;
        }
    }
    shim_unlock();
    return faults;
}

static void sleep_us(int64_t microseconds)
{
    struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};
    while (nanosleep(&left, &left) != 0)
        if (errno != EINTR)
            shim_die("nanosleep failed");
}

bool begin_call(struct call call, struct faults *faults)
{
    tally_call(call.function);
    int64_t delay_us = 0;
    *faults = select_faults(&call, &delay_us);

    if (faults->due & (BIT(FAULT_DELAY) | BIT(FAULT_STOP) | BIT(FAULT_STALL) | BIT(FAULT_ERROR) |
                       BIT(FAULT_EXHAUST) | BIT(FAULT_KILL) | BIT(FAULT_SEGV)))
        tally_fault();
    if (faults->due & BIT(FAULT_DELAY))
        sleep_us(delay_us);
    if (faults->due & BIT(FAULT_STOP))
        shim_require(raise(SIGSTOP), "raise");
    if (faults->due & BIT(FAULT_KILL))
        shim_require(raise(SIGKILL), "raise");
    if (faults->due & BIT(FAULT_SEGV))
        *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    if (faults->due & BIT(FAULT_STALL))
        for (;;)
            pause();
    if (faults->due & BIT(FAULT_EXHAUST)) {
        while (dup(STDERR_FILENO) >= 0)
            continue;
        shim_require(raise(SIGSEGV), "raise");
    }
    return !(faults->due & BIT(FAULT_ERROR));
}
