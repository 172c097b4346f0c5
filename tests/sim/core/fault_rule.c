#include "core/fault_rule.h"

#include "core/settings.h"
#include "core/support.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum role {
    HOST = 1,
    QUEUED = 2,
    SEND = 4,
    RECEIVE = 8,
    COLLECTIVE = 16,
    TRANSFER = SEND | RECEIVE | COLLECTIVE,
    ANY_ROLE = HOST | QUEUED | TRANSFER,
};

struct named_roles {
    const char *name;
    unsigned roles;
};

static const struct named_roles functions[] = {
    {"ncclAllReduce", COLLECTIVE},
    {"ncclSend", SEND},
    {"ncclRecv", RECEIVE},
    {"ncclGetVersion", HOST},
    {"ncclGetUniqueId", HOST},
    {"ncclCommInitRank", HOST},
    {"ncclCommDestroy", HOST},
    {"ncclCommAbort", HOST},
    {"ncclCommGetAsyncError", HOST},
    {"ncclGroupStart", HOST},
    {"ncclGroupEnd", HOST},
    {"cudaLaunchKernel", QUEUED},
    {"cudaMemcpyAsync", QUEUED},
    {"cudaMemsetAsync", QUEUED},
    {"cudaGetDeviceCount", HOST},
    {"cudaDriverGetVersion", HOST},
    {"cudaRuntimeGetVersion", HOST},
    {"cudaGetDeviceProperties", HOST},
    {"cudaDeviceGetPCIBusId", HOST},
    {"cudaDeviceGetAttribute", HOST},
    {"cudaSetDevice", HOST},
    {"cudaGetDevice", HOST},
    {"cudaMemGetInfo", HOST},
    {"cudaMalloc", HOST},
    {"cudaFree", HOST},
    {"cudaMallocHost", HOST},
    {"cudaFreeHost", HOST},
    {"cudaStreamCreateWithFlags", HOST},
    {"cudaStreamDestroy", HOST},
    {"cudaStreamQuery", HOST},
    {"cudaStreamSynchronize", HOST},
    {"cudaEventCreate", HOST},
    {"cudaEventRecord", HOST},
    {"cudaEventQuery", HOST},
    {"cudaEventElapsedTime", HOST},
    {"cudaEventDestroy", HOST},
    {"cudaGetLastError", HOST},
};
_Static_assert(SIM_LENGTH(functions) <= 64, "a rule keeps its functions in 64 bits");

// With the roles of the functions that each kind can strike.
static const struct named_roles kinds[SIM_FAULT_KINDS] = {
    [SIM_ERROR] = {"error", ANY_ROLE},
    [SIM_ASYNC_ERROR] = {"async-error", TRANSFER},
    [SIM_DEVICE_ERROR] = {"device-error", ANY_ROLE},
    [SIM_DELAY] = {"delay", ANY_ROLE},
    [SIM_STALL] = {"stall", ANY_ROLE},
    [SIM_FREEZE] = {"freeze", ANY_ROLE},
    [SIM_FLIP] = {"flip", RECEIVE | COLLECTIVE},
    [SIM_STALE] = {"stale", RECEIVE | COLLECTIVE},
    [SIM_SHORT] = {"short", RECEIVE | COLLECTIVE},
    [SIM_SWAP] = {"swap", RECEIVE | COLLECTIVE},
    [SIM_NAN] = {"nan", RECEIVE | COLLECTIVE},
    [SIM_OVERRUN] = {"overrun", RECEIVE | COLLECTIVE},
    [SIM_SEND_FLIP] = {"send-flip", SEND | COLLECTIVE},
    [SIM_DROP] = {"drop", SEND | COLLECTIVE},
    [SIM_DUPLICATE] = {"duplicate", SEND | COLLECTIVE},
    [SIM_CLOBBER] = {"clobber", SEND | COLLECTIVE},
    [SIM_NO_WAIT] = {"no-wait", COLLECTIVE},
    [SIM_SLOW] = {"slow", TRANSFER},
    [SIM_SHARE_NIC] = {"share-nic", TRANSFER},
    [SIM_DEAD_NIC] = {"dead-nic", TRANSFER},
};

uint64_t sim_function_bit(const char *name)
{
    for (size_t i = 0; i < SIM_LENGTH(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return UINT64_C(1) << i;
    sim_die("DDPSIM_FAULT: unknown function '%s'", name);
}

static uint64_t functions_with(unsigned roles)
{
    uint64_t set = 0;
    for (size_t i = 0; i < SIM_LENGTH(functions); i++)
        if (functions[i].roles & roles)
            set |= UINT64_C(1) << i;
    return set;
}

static enum sim_fault_kind parse_kind(const char *name)
{
    for (int kind = 0; kind < SIM_FAULT_KINDS; kind++)
        if (strcmp(kinds[kind].name, name) == 0)
            return (enum sim_fault_kind)kind;
    sim_die("DDPSIM_FAULT: unknown kind '%s'", name);
}

static unsigned parse_scope(const char *name)
{
    if (strcmp(name, "intra") == 0)
        return SIM_INTRA;
    if (strcmp(name, "inter") == 0)
        return SIM_INTER;
    sim_die("DDPSIM_FAULT: scope is intra or inter, not '%s'", name);
}

static bool takes_code(enum sim_fault_kind kind)
{
    return kind == SIM_ERROR || kind == SIM_ASYNC_ERROR || kind == SIM_DEVICE_ERROR;
}

// False if the rule's kind has no such key.
static bool parse_setting(struct sim_rule *rule, const char *key, const char *value)
{
    char what[64];
    sim_format(what, sizeof what, "DDPSIM_FAULT: %s", key);
    if (rule->kind == SIM_SHARE_NIC && strcmp(key, "rank") != 0 && strcmp(key, "peer") != 0)
        return false;

    if (strcmp(key, "rank") == 0)
        rule->rank = (int)sim_parse_integer(what, value, 0, INT_MAX);
    else if (strcmp(key, "peer") == 0)
        rule->peer = (int)sim_parse_integer(what, value, 0, INT_MAX);
    else if (strcmp(key, "in") == 0)
        rule->functions = sim_function_bit(value);
    else if (strcmp(key, "scope") == 0 && rule->kind != SIM_DEAD_NIC)
        rule->scopes = parse_scope(value);
    else if (strcmp(key, "min_bytes") == 0)
        rule->min_bytes = sim_parse_integer(what, value, 0, UINT64_MAX);
    else if (strcmp(key, "max_bytes") == 0)
        rule->max_bytes = sim_parse_integer(what, value, 0, UINT64_MAX);
    else if (strcmp(key, "call") == 0)
        rule->call = sim_parse_integer(what, value, 1, UINT64_MAX);
    else if (strcmp(key, "until") == 0)
        rule->until = sim_parse_integer(what, value, 1, UINT64_MAX);
    else if (strcmp(key, "from") == 0)
        rule->from = sim_parse_integer(what, value, 1, UINT64_MAX);
    else if (strcmp(key, "every") == 0)
        rule->every = sim_parse_integer(what, value, 1, UINT64_MAX);
    else if (strcmp(key, "period_ms") == 0)
        rule->period_ns = sim_parse_integer(what, value, 1, UINT32_MAX) * 1000000;
    else if (strcmp(key, "code") == 0 && takes_code(rule->kind))
        rule->code = (int)sim_parse_integer(what, value, 1, 999);
    else if (strcmp(key, "us") == 0 && rule->kind == SIM_DELAY)
        rule->delay_ns = sim_parse_integer(what, value, 1, UINT32_MAX) * 1000;
    else if (strcmp(key, "factor") == 0 && rule->kind == SIM_SLOW)
        rule->factor = sim_parse_real(what, value, 1e-6, 1);
    else
        return false;
    return true;
}

// A rule that can never strike would let a test pass for the wrong reason.
static const char *objection_to(const struct sim_rule *rule)
{
    bool selects_peers = rule->peer != SIM_ANY_RANK || rule->scopes != (SIM_INTRA | SIM_INTER);
    if (!(rule->functions & functions_with(kinds[rule->kind].roles)))
        return "cannot strike that function";
    if (selects_peers && !(rule->functions & functions_with(TRANSFER)))
        return "takes peer and scope only in a transfer";
    if (takes_code(rule->kind) && rule->code == 0)
        return "needs code";
    if (rule->kind == SIM_DELAY && rule->delay_ns == 0)
        return "needs us";
    if (rule->kind == SIM_SHARE_NIC && (rule->rank == SIM_ANY_RANK || rule->peer == SIM_ANY_RANK))
        return "needs rank and peer";
    if (rule->peer != SIM_ANY_RANK && rule->peer == rule->rank)
        return "has a rank that is its own peer";
    if (rule->min_bytes > rule->max_bytes)
        return "has min_bytes above max_bytes";
    return NULL;
}

static struct sim_rule parse_rule(char *text)
{
    const char *name = strsep(&text, ":");
    enum sim_fault_kind kind = parse_kind(name);
    struct sim_rule rule = {
        .kind = kind,
        .functions = functions_with(kinds[kind].roles & TRANSFER),
        .rank = SIM_ANY_RANK,
        .peer = SIM_ANY_RANK,
        .scopes = kind == SIM_DEAD_NIC ? SIM_INTER : SIM_INTRA | SIM_INTER,
        .max_bytes = UINT64_MAX,
        .every = 1,
        .factor = kind == SIM_SLOW ? 0.5 : 1,
    };
    while (text && *text) {
        char *value = strsep(&text, ",");
        const char *key = strsep(&value, "=");
        if (!value)
            sim_die("DDPSIM_FAULT: '%s' is not key=value", key);
        if (!parse_setting(&rule, key, value))
            sim_die("DDPSIM_FAULT: %s has no key '%s'", name, key);
    }
    const char *objection = objection_to(&rule);
    if (objection)
        sim_die("DDPSIM_FAULT: %s %s", name, objection);
    return rule;
}

size_t sim_parse_rules(const char *text, struct sim_rule rules[SIM_MAX_RULES])
{
    size_t size = strlen(text) + 1;
    char *copy = memcpy(sim_allocate(size), text, size);
    size_t count = 0;
    for (char *rest = copy; rest && *rest;) {
        if (count == SIM_MAX_RULES)
            sim_die("DDPSIM_FAULT: more than %d faults", SIM_MAX_RULES);
        rules[count++] = parse_rule(strsep(&rest, ";"));
    }
    free(copy);
    return count;
}
