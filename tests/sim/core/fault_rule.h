// The parsed form of DDPSIM_FAULT.
#ifndef SIM_FAULT_RULE_H
#define SIM_FAULT_RULE_H

#include "core/fault.h"
#include "core/functions.h"

#include <stddef.h>

enum { SIM_ANY_RANK = -1, SIM_MAX_RULES = 64 };
enum { SIM_INTRA = 1, SIM_INTER = 2 };

struct sim_rule {
    enum sim_fault_kind kind;
    const struct sim_function *function; // NULL for all that have one of the roles
    unsigned roles;
    int rank;
    int peer;
    unsigned scopes;
    uint64_t min_bytes;
    uint64_t max_bytes;
    uint64_t call;
    uint64_t from;
    uint64_t until;
    uint64_t every;
    uint64_t period_ns;
    int code;
    uint64_t delay_ns;
    double factor;
};

static inline bool sim_rule_shares(const struct sim_rule *rule)
{
    return rule->kind == SIM_SHARE_NIC || rule->kind == SIM_SHARE_PCIE;
}

// Returns the number of rules. Aborts on malformed text.
size_t sim_parse_rules(const char *text, struct sim_rule rules[SIM_MAX_RULES]);

#endif
