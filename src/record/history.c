#include "record/record.h"

static double blend(double earlier, double later, double later_share)
{
    return isnan(earlier) ? later
           : isnan(later) ? earlier
                          : earlier + (later - earlier) * later_share;
}

static void absorb(struct epoch *into, const struct epoch *next)
{
    into->cycles += next->cycles;
    double share = (double)next->cycles / (double)into->cycles;
    PUT(into->ended, "%s", next->ended);
    into->elapsed_s = next->elapsed_s;
    into->busbw_gb_s = blend(into->busbw_gb_s, next->busbw_gb_s, share);
    into->latency_us = blend(into->latency_us, next->latency_us, share);
    into->worst_busbw_gb_s = fmin(into->worst_busbw_gb_s, next->worst_busbw_gb_s);
    into->worst_latency_us = fmax(into->worst_latency_us, next->worst_latency_us);
    into->faulty_cycles += next->faulty_cycles;
}

struct epoch history_sum(const struct epoch *epochs, int count)
{
    struct epoch sum = epochs[0];
    for (int i = 1; i < count; i++)
        absorb(&sum, &epochs[i]);
    return sum;
}

void history_add(struct record *record, const struct epoch *cycle)
{
    int count = record->epoch_count;
    if (count > 0 && record->history[count - 1].cycles < record->history[0].cycles) {
        absorb(&record->history[count - 1], cycle);
        return;
    }
    if (count == MOST_EPOCHS) {
        record->epoch_count /= 2;
        for (int i = 0; i < record->epoch_count; i++)
            record->history[i] = history_sum(&record->history[2 * i], 2);
    }
    *APPEND(record->history, record->epoch_count) = *cycle;
}
