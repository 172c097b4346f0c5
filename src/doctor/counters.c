#include "doctor/counters.h"

// The limits are NVSentinel's; a bad CRC is held to that of port_rcv_errors. Left out are counters
// of congestion and of drops, which a healthy port shows under load, and of retries, which rise at
// the healthy end too.
const struct port_counter port_counters[PORT_COUNTERS] = {
    {"counters/link_downed", 8, 0, INFINITY, FINDING_PORT_HEALTH},
    {"counters/local_link_integrity_errors", 4, 0, INFINITY, FINDING_LOSSY_LINK},
    {"counters/excessive_buffer_overrun_errors", 4, 0, INFINITY, FINDING_LOSSY_LINK},
    {"counters/symbol_error", 16, 120, 3600, FINDING_LOSSY_LINK},
    {"counters/link_error_recovery", 8, 5, 60, FINDING_LOSSY_LINK},
    {"counters/port_rcv_errors", 16, 10, 1, FINDING_LOSSY_LINK},
    {"statistics/rx_crc_errors", 63, 10, 1, FINDING_LOSSY_LINK},
    {"carrier_changes", 32, 2, INFINITY, FINDING_LOSSY_LINK},
};

void port_errors_add(struct port_errors *errors, const struct counter_change *change)
{
    struct counter_change *rival = NULL;
    bool is_same = false;
    for (int i = 0; i < errors->count && !is_same; i++) {
        struct counter_change *kept = &errors->changes[i];
        is_same = kept->counter == change->counter && strcmp(kept->port, change->port) == 0;
        if (is_same || !rival || kept->kind < rival->kind)
            rival = kept;
    }
    if (!is_same && errors->count < MOST_COUNTER_CHANGES)
        errors->changes[errors->count++] = *change;
    else if (rival && rival->kind < change->kind)
        *rival = *change;
}

void port_errors_compare(struct port_errors *errors, const struct port_reading *before,
                         const struct port_reading *after)
{
    for (int i = 0; i < PORT_COUNTERS; i++) {
        const struct port_counter *counter = &port_counters[i];
        int64_t first = before->values[i], last = after->values[i];
        // A port that goes down is at fault even if the run could do without it.
        unsigned uses =
            counter->finding == FINDING_PORT_HEALTH ? USED_FOR_RDMA | USED_FOR_TCP : before->uses;
        if (uses == 0 || (first == NONE && last == NONE))
            continue;
        errors->read_uses |= before->uses;
        struct counter_change change = {
            .counter = (uint8_t)i,
            .uses = (uint8_t)uses,
            .is_full = (uint64_t)last == (UINT64_C(1) << counter->bits) - 1,
            .growth = first == NONE || last < first ? NONE : last - first,
        };
        double allowed = counter->limit * fmax(1, errors->seconds / counter->window_s);
        change.kind = (double)change.growth > allowed           ? GROWTH_PAST_LIMIT
                      : change.is_full || change.growth == NONE ? GROWTH_UNKNOWN
                                                                : GROWTH_WITHIN_LIMIT;
        PUT(change.port, "%s", before->port);
        if (change.growth != 0 || change.is_full)
            port_errors_add(errors, &change);
    }
}
