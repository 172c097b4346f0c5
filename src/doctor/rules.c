// The order of the rules.
#include "doctor/rules.h"

#include "doctor/topics.h"

void rules_record_ranks(const struct facts *facts, int count, struct record *record)
{
    record_set_rank_count(record, count);
    for (int rank = 0; rank < count; rank++) {
        struct rank_record *entry = &record->ranks[rank];
        entry->device = facts[rank].device;
        entry->pid = facts[rank].pid;
        PUT(entry->host, "%s", facts[rank].host);
        PUT(entry->slurm_node, "%s", facts[rank].slurm_node);
    }
}

bool rules_before_opening(const struct exam *exam)
{
    list_machines(exam);
    bool can_run = check_obstacles(exam);
    can_run &= check_placement(exam);
    can_run &= check_interfaces(exam);
    check_variables(exam);
    check_hostnames(exam);
    check_host(exam);
    check_ports(exam);
    if (can_run)
        check_coverage(exam);
    return can_run;
}

static void summarise(const struct exam *exam)
{
    struct record *record = exam->record;
    struct text summary = {0};
    if (record->ranks[0].device.is_present)
        text_add(&summary, "%d %s%s%s; ", record->rank_count,
                 record->rank_count > 1 ? "distinct " : "", record_device_word(record),
                 plural(record->rank_count));
    text_add(&summary, exam->is_alone           ? "nothing found on this node"
                       : record->rank_count > 1 ? "versions and settings agree"
                                                : "nothing found");
    PUT(record->set_up_summary, "%s", summary.chars);
    text_free(&summary);
}

bool rules_after_opening(const struct exam *exam)
{
    list_software(exam);
    list_nvml_failures(exam, false);
    bool can_run = check_obstacles(exam);
    can_run &= check_versions(exam);
    check_hardware(exam);
    check_preloads(exam);
    check_health(exam);
    summarise(exam);
    return can_run;
}

bool rules_after_connecting(const struct exam *exam)
{
    if (exam->library == LIBRARY_NCCL) {
        list_network(exam);
        check_chosen_network(exam);
    }
    return true;
}

bool rules_after_tests(const struct exam *exam)
{
    list_paths(exam);
    list_nvml_failures(exam, true);
    check_health_after_tests(exam);
    check_ports_after_tests(exam);
    return true;
}
