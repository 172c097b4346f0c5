#include "core/fault.h"

#include "core/fault_rule.h"
#include "core/settings.h"
#include "core/stream.h"
#include "core/support.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

static struct sim_rule rules[SIM_MAX_RULES];
static _Atomic uint64_t matching_calls[SIM_MAX_RULES];
static size_t rule_count;
static uint64_t start_ns;
static int partners[SIM_PARTS] = {-1, -1};
static int call_log = -1;

static void note_partner(const struct sim_rule *rule)
{
    int *partner = &partners[rule->kind == SIM_SHARE_NIC ? SIM_NIC : SIM_PCIE];
    int self = sim_settings()->world_rank;
    if (rule->rank != self && rule->peer != self)
        return;
    if (*partner >= 0)
        sim_die("DDPSIM_FAULT: rank %d is in more than one share-nic or share-pcie", self);
    *partner = rule->rank == self ? rule->peer : rule->rank;
}

static void read_rules(void)
{
    const char *text = getenv("DDPSIM_FAULT");
    rule_count = sim_parse_rules(text ? text : "", rules);
    start_ns = sim_now_ns();
    for (size_t i = 0; i < rule_count; i++)
        if (sim_rule_shares(&rules[i]))
            note_partner(&rules[i]);
    const char *path = getenv("DDPSIM_CALL_LOG");
    if (path && (call_log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644)) < 0)
        sim_die("DDPSIM_CALL_LOG: '%s' cannot be written", path);
}

static void load_rules(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, read_rules), "pthread_once");
}

static bool applies_to(const struct sim_rule *rule, const struct sim_call *call)
{
    if (call->occasion == (rule->kind == SIM_ERROR ? SIM_REPLAYED : SIM_CAPTURED))
        return false;
    const struct sim_function *function = sim_function_named(call->function);
    return rule->function ? rule->function == function : rule->roles & function->role;
}

// The scopes in which the call meets the rule's selectors; 0 if it does not.
static unsigned matching_scopes(const struct sim_rule *rule, const struct sim_call *call)
{
    if ((rule->rank != SIM_ANY_RANK && rule->rank != sim_settings()->world_rank) ||
        !applies_to(rule, call) || call->bytes < rule->min_bytes || call->bytes > rule->max_bytes)
        return 0;
    unsigned scopes = call->peer_count == 0 && rule->peer == SIM_ANY_RANK ? SIM_INTRA : 0;
    for (int i = 0; i < call->peer_count; i++)
        if (rule->peer == SIM_ANY_RANK || rule->peer == call->peers[i].world_rank)
            scopes |= call->peers[i].remote ? SIM_INTER : SIM_INTRA;
    return scopes & rule->scopes;
}

static bool is_due(const struct sim_rule *rule, uint64_t ordinal)
{
    if (rule->period_ns && (sim_now_ns() - start_ns) / rule->period_ns % 2 == 1)
        return false;
    return (rule->call == 0 || ordinal == rule->call) && ordinal >= rule->from &&
           (rule->until == 0 || ordinal <= rule->until) && ordinal % rule->every == 0;
}

struct sim_effects sim_faults_for(const struct sim_call *call)
{
    load_rules();
    struct sim_effects effects = {.intra_factor = 1, .inter_factor = 1};
    for (size_t i = 0; i < rule_count; i++) {
        const struct sim_rule *rule = &rules[i];
        unsigned scopes = matching_scopes(rule, call);
        if (!scopes || !is_due(rule, atomic_fetch_add(&matching_calls[i], 1) + 1))
            continue;
        effects.has[rule->kind] = true;
        effects.code[rule->kind] = rule->code;
        effects.delay_ns += rule->delay_ns;
        if (scopes & SIM_INTRA)
            effects.intra_factor *= rule->factor;
        if (scopes & SIM_INTER)
            effects.inter_factor *= rule->factor;
    }
    if (call_log >= 0 && call->occasion != SIM_REPLAYED &&
        dprintf(call_log, "%s %d\n", call->function, effects.code[SIM_ERROR]) < 0)
        sim_die("DDPSIM_CALL_LOG cannot be written");
    return effects;
}

void sim_strike_device(const struct sim_effects *effects, int device)
{
    if (effects->has[SIM_FREEZE])
        sim_device_freeze(device);
    if (effects->has[SIM_DEVICE_ERROR])
        sim_device_fail(device, effects->code[SIM_DEVICE_ERROR]);
}

int sim_strike_host_call(const char *function, uint64_t bytes)
{
    struct sim_effects effects =
        sim_faults_for(&(struct sim_call){.function = function, .bytes = bytes});
    sim_strike_device(&effects, sim_current_device());
    if (effects.has[SIM_STALL])
        sim_sleep_until(SIM_NEVER);
    if (effects.has[SIM_DELAY])
        sim_sleep_until(sim_now_ns() + effects.delay_ns);
    return effects.code[SIM_ERROR];
}

int sim_partner(enum sim_part part)
{
    load_rules();
    return partners[part];
}
