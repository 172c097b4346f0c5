#include "core/fault_rule.h"

#include "core/settings.h"
#include "core/support.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    SENDING = SIM_ROLE_SEND | SIM_ROLE_COLLECTIVE,
    RECEIVING = SIM_ROLE_RECEIVE | SIM_ROLE_COLLECTIVE,
};

// With the roles of the functions that each kind can strike.
static const struct {
    const char *name;
    unsigned roles;
} kinds[SIM_FAULT_KINDS] = {
    [SIM_ERROR] = {"error", SIM_ROLE_ANY},
    [SIM_ASYNC_ERROR] = {"async-error", SIM_ROLE_TRANSFER},
    [SIM_DEVICE_ERROR] = {"device-error", SIM_ROLE_ANY},
    [SIM_DELAY] = {"delay", SIM_ROLE_ANY},
    [SIM_STALL] = {"stall", SIM_ROLE_ANY},
    [SIM_FREEZE] = {"freeze", SIM_ROLE_ANY},
    [SIM_FLIP] = {"flip", RECEIVING | SIM_ROLE_OUTPUT},
    [SIM_STALE] = {"stale", RECEIVING | SIM_ROLE_OUTPUT},
    [SIM_SHORT] = {"short", RECEIVING},
    [SIM_SWAP] = {"swap", RECEIVING},
    [SIM_NAN] = {"nan", RECEIVING},
    [SIM_OVERRUN] = {"overrun", RECEIVING},
    [SIM_SEND_FLIP] = {"send-flip", SENDING},
    [SIM_DROP] = {"drop", SENDING},
    [SIM_DUPLICATE] = {"duplicate", SENDING},
    [SIM_CLOBBER] = {"clobber", SENDING},
    [SIM_NO_WAIT] = {"no-wait", SIM_ROLE_COLLECTIVE},
    [SIM_SLOW] = {"slow", SIM_ROLE_TRANSFER | SIM_ROLE_OUTPUT},
    [SIM_SHARE_NIC] = {"share-nic", SIM_ROLE_TRANSFER},
    [SIM_SHARE_PCIE] = {"share-pcie", SIM_ROLE_OUTPUT},
    [SIM_DEAD_NIC] = {"dead-nic", SIM_ROLE_TRANSFER},
};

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
    if (sim_rule_shares(rule) && strcmp(key, "rank") != 0 && strcmp(key, "peer") != 0)
        return false;

    if (strcmp(key, "rank") == 0)
        rule->rank = (int)sim_parse_integer(what, value, 0, INT_MAX);
    else if (strcmp(key, "peer") == 0)
        rule->peer = (int)sim_parse_integer(what, value, 0, INT_MAX);
    else if (strcmp(key, "in") == 0)
        rule->function = sim_function_named(value);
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
    if (rule->function && !(rule->function->role & kinds[rule->kind].roles))
        return "cannot strike that function";
    if (selects_peers && rule->function && !(rule->function->role & SIM_ROLE_TRANSFER))
        return "takes peer and scope only in a transfer";
    if (takes_code(rule->kind) && rule->code == 0)
        return "needs code";
    if (rule->kind == SIM_DELAY && rule->delay_ns == 0)
        return "needs us";
    if (sim_rule_shares(rule) && (rule->rank == SIM_ANY_RANK || rule->peer == SIM_ANY_RANK))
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
        .roles = kinds[kind].roles & SIM_ROLE_TRANSFER,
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
