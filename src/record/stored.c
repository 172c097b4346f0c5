// What is done to a record that has been read from a file, which anyone may have edited.
#include "record/stored.h"

// What readers of a record rely on, and no one key can show. NULL if all is well.
static const char *inconsistency(const struct record *record)
{
    if (record->run_count > MOST_MERGED_RUNS)
        return "it merges too many runs";
    if (record->run_count > 0 &&
        (record->rank_count > 0 || record->result_count > 0 || record->workload_count > 0))
        return "it has both \"runs\" and figures of its own";
    for (int i = 0; i < record->rank_count; i++)
        if (record->ranks[i].rank != i)
            return "its \"ranks\" are not in order";
    for (int i = 0; i < record->rank_count; i++)
        if (record->ranks[i].leaf < NONE || record->ranks[i].leaf >= record->switch_count)
            return "a \"leaf\" is not in \"switches\"";
    for (int i = 0; i < record->switch_count; i++)
        if (record->switches[i].parent < NONE || record->switches[i].parent >= i)
            return "a switch comes before its \"parent\"";
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].key.dtype == NONE && record->results[i].key.test != TEST_BARRIER)
            return "a result has no \"dtype\"";
    for (int i = 0; i < record->workload_count; i++)
        if (record->workloads[i].slowest_call >= record->workloads[i].call_count)
            return "a \"slowest_call\" is not in \"calls\"";
    return NULL;
}

static int64_t old_setting(const struct record *record, const char *name, int64_t otherwise)
{
    const char *value = record_setting(record, name);
    int64_t number = value ? strtoll(value, NULL, 10) : NONE;
    return number < 0 ? otherwise : number;
}

// Release 0.1.0 kept these facts only as text. Its wording is fixed for good, unlike today's.
static void migrate_from_0_1_0(struct record *record)
{
    static const char *const LEADS[] = {[MARK_CRITERIA] = "Pass marks: ",
                                        [MARK_BASELINE] = "Baseline: ",
                                        [MARK_FOR_INFORMATION] = "For information: "};
    for (int i = 0; i < record->note_count; i++) {
        const char *text = record->notes[i].text;
        record->groups_not_compared |= text_take(&text, "The groups are not compared: ");
        for (int kind = 0; kind < (int)COUNT_OF(LEADS); kind++)
            if (text_take(&text, LEADS[kind]))
                record->notes[i].mark_kind = kind;
    }
    // It failed a whole run unless its baseline applied to the sweep or to the devices' links.
    bool had_baseline = record_setting(record, "baseline") && record->link_count > 0 &&
                        record->finished && !record_devices_are_shared(record);
    for (int rank = 0; had_baseline && rank < record->rank_count; rank++)
        if (record->ranks[rank].device.is_present)
            record->ranks[rank].baseline_tests = 1U << TEST_LINKS;
    record->graph_launches = old_setting(record, "cudagraph", 0);
    record->registration = old_setting(record, "local_register", 0);
    record->average = old_setting(record, "average", NONE);
    const char *least = record_setting(record, "NCCL_TESTS_MIN_BW");
    record->min_mean_busbw_gb_s = least ? strtod(least, NULL) : 0;
}

const char *stored_accept(struct record *record, bool is_from_0_1_0)
{
    if (is_from_0_1_0)
        migrate_from_0_1_0(record);
    const char *problem = inconsistency(record);
    return problem || judge_stored_data(record)
               ? problem
               : "it records a failure but not the finding behind it, so it has been altered";
}
