#include "rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

enum {
    EXCHANGES = BIT(IN_BARRIER) - 1,
    RECEIVING = EXCHANGES | BIT(IN_IRECV),
    SENDING = EXCHANGES | BIT(IN_ISEND),
    DATA_CALLS = RECEIVING | SENDING | BIT(IN_BARRIER),
    ALL_CALLS = BIT(FUNCTION_COUNT) - 1,
};

static const struct {
    const char *name;
    bit_set functions;
} kinds[KIND_COUNT] = {
    [FAULT_FLIP] = {"flip", RECEIVING},
    [FAULT_STALE] = {"stale", RECEIVING},
    [FAULT_REPLAY] = {"replay", RECEIVING},
    [FAULT_SHORT] = {"short", RECEIVING},
    [FAULT_SWAP] = {"swap", RECEIVING},
    [FAULT_NAN] = {"nan", RECEIVING},
    [FAULT_OVERRUN] = {"overrun", RECEIVING},
    [FAULT_UNDERRUN] = {"underrun", RECEIVING},
    [FAULT_CLOBBER] = {"clobber", EXCHANGES & ~BIT(IN_SENDRECV_REPLACE)},
    [FAULT_SEND_FLIP] = {"send-flip", SENDING},
    [FAULT_DROP] = {"drop", SENDING},
    [FAULT_DUPLICATE] = {"duplicate", EXCHANGES},
    [FAULT_NO_WAIT] = {"no-wait", BIT(IN_BARRIER)},
    [FAULT_ERROR] = {"error", ALL_CALLS},
    [FAULT_DELAY] = {"delay", ALL_CALLS},
    [FAULT_STOP] = {"stop", ALL_CALLS},
    [FAULT_STALL] = {"stall", ALL_CALLS},
    [FAULT_EXHAUST] = {"exhaust", ALL_CALLS},
    [FAULT_KILL] = {"kill", ALL_CALLS},
    [FAULT_SEGV] = {"segv", ALL_CALLS},
};

static _Noreturn void refuse(const char *problem, const char *text)
{
    shim_die("DDPSHIM_FAULT: %s: '%s'", problem, text);
}

static enum kind parse_kind(const char *name)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (strcmp(name, kinds[kind].name) == 0)
            return kind;
    refuse("unknown kind", name);
}

static bit_set parse_function(const char *name, enum kind kind)
{
    for (enum function function = 0; function < FUNCTION_COUNT; function++)
        if (strcmp(name, function_names[function]) == 0 && (kinds[kind].functions & BIT(function)))
            return BIT(function);
    refuse("not a function that this kind applies to", name);
}

static MPI_Datatype parse_type(const char *name)
{
    const struct {
        const char *name;
        MPI_Datatype type;
    } types[] = {
        {"int8", MPI_INT8_T},     {"uint8", MPI_UINT8_T},   {"int16", MPI_INT16_T},
        {"uint16", MPI_UINT16_T}, {"int32", MPI_INT32_T},   {"uint32", MPI_UINT32_T},
        {"int64", MPI_INT64_T},   {"uint64", MPI_UINT64_T}, {"float32", MPI_FLOAT},
        {"float64", MPI_DOUBLE},
    };
    for (size_t i = 0; i < LENGTH(types); i++)
        if (strcmp(name, types[i].name) == 0)
            return types[i].type;
    refuse("unknown type", name);
}

static MPI_Op parse_op(const char *name)
{
    const struct {
        const char *name;
        MPI_Op op;
    } ops[] = {{"sum", MPI_SUM}, {"prod", MPI_PROD}, {"min", MPI_MIN}, {"max", MPI_MAX}};
    for (size_t i = 0; i < LENGTH(ops); i++)
        if (strcmp(name, ops[i].name) == 0)
            return ops[i].op;
    refuse("unknown operation", name);
}

static int64_t parse_number(const char *text, int64_t minimum)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end != '\0' || value < minimum)
        refuse("bad number", text);
    return value;
}

static void parse_numeric_setting(struct rule *rule, const char *key, const char *value)
{
    const struct {
        const char *key;
        int64_t *field;
        int64_t minimum;
    } settings[] = {
        {"rank", &rule->rank, 0},           {"peer", &rule->peer, 0},
        {"min_bytes", &rule->min_bytes, 0}, {"max_bytes", &rule->max_bytes, 0},
        {"call", &rule->call, 1},           {"from", &rule->from, 1},
        {"every", &rule->every, 1},         {"us", &rule->delay_us, 1},
    };
    for (size_t i = 0; i < LENGTH(settings); i++) {
        if (strcmp(key, settings[i].key) == 0) {
            *settings[i].field = parse_number(value, settings[i].minimum);
            return;
        }
    }
    refuse("unknown key", key);
}

static void parse_setting(struct rule *rule, char *setting)
{
    char *value = setting;
    const char *key = strsep(&value, "=");
    if (!value)
        refuse("expected key=value", key);
    if (strcmp(key, "in") == 0)
        rule->functions = parse_function(value, rule->kind);
    else if (strcmp(key, "type") == 0)
        rule->type = parse_type(value);
    else if (strcmp(key, "op") == 0)
        rule->op = parse_op(value);
    else
        parse_numeric_setting(rule, key, value);
}

static struct rule parse_rule(char *text)
{
    const char *name = strsep(&text, ":");
    enum kind kind = parse_kind(name);
    struct rule rule = {
        .kind = kind,
        .functions = kinds[kind].functions & DATA_CALLS,
        .rank = ANY,
        .peer = ANY,
        .max_bytes = INT64_MAX,
        .type = MPI_DATATYPE_NULL,
        .op = MPI_OP_NULL,
        .call = ANY,
        .from = 1,
        .every = 1,
    };
    while (text && *text)
        parse_setting(&rule, strsep(&text, ","));

    if ((kind == FAULT_DELAY) != (rule.delay_us > 0))
        refuse("us= belongs to delay, which needs it", name);
    /* If every rank took its neighbour's data, the reduction would still be right. */
    if (kind == FAULT_DUPLICATE && rule.rank == ANY)
        refuse("this kind needs rank=", name);
    if (rule.min_bytes > rule.max_bytes)
        refuse("min_bytes is above max_bytes", name);
    return rule;
}

size_t parse_rules(const char *text, struct rule rules[MAX_RULES])
{
    char *copy = shim_copy(text, strlen(text) + 1);
    size_t count = 0;
    for (char *rest = copy; rest && *rest;) {
        if (count == MAX_RULES)
            refuse("too many rules", text);
        rules[count++] = parse_rule(strsep(&rest, ";"));
    }
    free(copy);
    return count;
}
