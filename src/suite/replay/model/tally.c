#include "suite/replay/model/model.h"

static const char *const COLLECTIVE_NAMES[] = {[PLAN_ALLREDUCE] = "allreduce",
                                               [PLAN_ALLGATHER] = "allgather",
                                               [PLAN_REDUCESCATTER] = "reducescatter"};

static bool has_key(const struct workload *workload, const struct workload_key *key)
{
    return workload->test == (int)key->test && workload->dtype == (int)key->dtype &&
           (isnan(key->bucket_mb) ? isnan(workload->bucket_mb)
                                  : workload->bucket_mb == key->bucket_mb);
}

struct workload *tally_entry(struct record *record, const struct workload_key *key,
                             const char *model, uint64_t parameters, const struct plan *plan)
{
    for (int i = 0; i < record->workload_count; i++)
        if (has_key(&record->workloads[i], key))
            return &record->workloads[i];

    struct workload *workload = APPEND(record->workloads, record->workload_count);
    *workload = (struct workload){
        .test = (int)key->test,
        .status = RESULT_SKIPPED,
        .dtype = (int)key->dtype,
        .bucket_mb = key->bucket_mb,
        .parameters = (int64_t)parameters,
        .wrong = NONE,
        .step_time_us = NAN,
        .fastest_step_us = NAN,
        .slowest_step_us = NAN,
        .fastest_rank_us = NAN,
        .slowest_rank = NONE,
        .slowest_call = NONE,
        .algbw_gb_s = NAN,
        .busbw_gb_s = NAN,
        .calls = NEW_ARRAY(struct workload_call, plan->call_count),
        .call_count = plan->call_count,
    };
    PUT(workload->model, "%s", model);
    text_make_printable(workload->model);
    for (int i = 0; i < plan->call_count; i++) {
        struct workload_call *call = &workload->calls[i];
        *call = (struct workload_call){.bytes = (int64_t)plan->calls[i].bytes, .time_us = NAN};
        PUT(call->collective, "%s", COLLECTIVE_NAMES[plan->calls[i].collective]);
        if (__builtin_add_overflow(workload->bytes, call->bytes, &workload->bytes))
            workload->bytes = INT64_MAX;
    }
    return workload;
}

static void add_to_mean(double *mean_us, double seconds, int64_t samples)
{
    *mean_us =
        samples == 1 ? 1e6 * seconds : *mean_us + (1e6 * seconds - *mean_us) / (double)samples;
}

static void add_times(struct workload *workload, const struct step *step)
{
    double longest = 0, shortest = INFINITY;
    workload->slowest_rank = workload->slowest_call = 0;
    for (int rank = 0; rank < step->ranks; rank++) {
        longest = fmax(longest, step->shares[rank].seconds);
        shortest = fmin(shortest, step->shares[rank].seconds);
        if (step->shares[rank].seconds_so_far > step->shares[workload->slowest_rank].seconds_so_far)
            workload->slowest_rank = rank;
    }
    workload->steps++;
    workload->verified_steps += step->is_checked;
    add_to_mean(&workload->step_time_us, longest, workload->steps);
    add_to_mean(&workload->fastest_rank_us, shortest, workload->steps);
    workload->fastest_step_us = fmin(workload->fastest_step_us, 1e6 * longest);
    workload->slowest_step_us = fmax(workload->slowest_step_us, 1e6 * longest);
    for (int i = 0; i < workload->call_count; i++) {
        add_to_mean(&workload->calls[i].time_us, step->call_seconds[i], workload->steps);
        if (workload->calls[i].time_us > workload->calls[workload->slowest_call].time_us)
            workload->slowest_call = i;
    }
    if (workload->step_time_us > 0) {
        workload->algbw_gb_s = (double)workload->bytes / workload->step_time_us / 1e3;
        workload->busbw_gb_s = workload->algbw_gb_s * step->bus_factor;
    }
}

void tally_step(struct workload *workload, const struct step *step)
{
    if (step->call_seconds)
        add_times(workload, step);
    if (step->is_checked && workload->wrong == NONE)
        workload->wrong = 0;
    for (int rank = 0; step->is_checked && rank < step->ranks; rank++)
        workload->wrong += step->shares[rank].wrong;
    workload->status = workload->wrong > 0 ? RESULT_FAIL : RESULT_PASS;
    PUT(workload->reason, "%s", workload->wrong > 0 ? "wrong data" : "");
}
