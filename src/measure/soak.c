#include "measure/soak.h"

#include "base/clock.h"
#include "record/history.h"

#include <math.h>

static void follow(struct followed_row *followed, bool takes_over, const struct result *row,
                   double bus_factor)
{
    struct result_key key = row->key;
    key.group = NONE;
    if (takes_over)
        *followed = (struct followed_row){.is_chosen = true, .key = key};
    for (int i = 0;
         followed->is_chosen && result_keys_equal(&followed->key, &key) && i < row->rank_count;
         i++) {
        if (row->per_rank[i].time_us > followed->time_us) {
            followed->time_us = row->per_rank[i].time_us;
            followed->busbw_gb_s = bus_factor * (double)key.bytes / followed->time_us / 1e3;
        }
    }
}

void soak_observe(struct soak *soak, const struct record *record, const struct result *row,
                  double bus_factor)
{
    const struct result_key *key = &row->key;
    bool may_choose = record->cycles == 0 && key->group <= 0,
         is_sweep = key->test == TEST_BANDWIDTH;
    const struct followed_row *smallest = &soak->smallest;
    follow(&soak->largest, may_choose && is_sweep && key->bytes > soak->largest.key.bytes, row,
           bus_factor);
    follow(&soak->smallest,
           may_choose &&
               (key->test == TEST_BARRIER ||
                (is_sweep && (!smallest->is_chosen || smallest->key.test == TEST_BARRIER))),
           row, bus_factor);
}

void soak_end_cycle(struct soak *soak, struct record *record)
{
    struct epoch cycle = {
        .first_cycle = record->cycles + 1, .cycles = 1, .elapsed_s = clock_now() - soak->began};
    clock_utc(cycle.ended, sizeof cycle.ended);
    cycle.busbw_gb_s = cycle.worst_busbw_gb_s =
        soak->largest.time_us > 0 ? soak->largest.busbw_gb_s : NAN;
    cycle.latency_us = cycle.worst_latency_us =
        soak->smallest.time_us > 0 ? soak->smallest.time_us : NAN;
    soak->largest.time_us = soak->smallest.time_us = 0;
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_FAIL &&
            record->findings[i].last_cycle == cycle.first_cycle)
            cycle.faulty_cycles = 1;
    history_add(record, &cycle);
}
