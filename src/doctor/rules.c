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

// What was not looked at is said too, so that it is not taken for sound.
static void summarise(const struct exam *exam)
{
    struct record *record = exam->record;
    int installed = 0, unread = 0;
    bool has_all_settings = true;
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct facts *facts = &exam->facts[rank];
        installed += record->ranks[rank].local_rank == 0 ? facts->machine.node_devices : 0;
        unread += facts->device.is_present && !health_is_known(&facts->health);
        has_all_settings &= !facts->machine.variables.is_partial;
    }
    struct text summary = {0};
    if (record->ranks[0].device.is_present) {
        text_add(&summary, "%d %s%s%s", record->rank_count,
                 record->rank_count > 1 ? "distinct " : "", record_device_word(record),
                 plural(record->rank_count));
        if (installed > record->rank_count)
            text_add(&summary, ", of %d installed", installed);
        text_add(&summary, "; ");
    }
    text_add(&summary, exam->is_alone           ? "nothing found on this node"
                       : record->rank_count > 1 ? "versions and settings agree"
                                                : "nothing found");
    if (!has_all_settings)
        text_add(&summary, "; some settings unread");
    if (unread > 0)
        text_add(&summary, "; health of %d unknown", unread);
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
    check_device_ports(exam);
    check_mpi_path(exam);
    summarise(exam);
    return can_run;
}

bool rules_after_connecting(const struct exam *exam)
{
    if (exam->library == LIBRARY_NCCL) {
        list_network(exam);
        check_chosen_network(exam);
        check_chosen_paths(exam);
    }
    return true;
}

bool rules_after_tests(const struct exam *exam)
{
    list_paths(exam);
    check_used_paths(exam);
    list_nvml_failures(exam, true);
    check_health_after_tests(exam);
    check_ports_after_tests(exam);
    return true;
}
