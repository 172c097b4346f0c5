// The order of the rules.
#include "doctor/rules.h"

void rules_record_ranks(const struct facts *facts, int count, struct record *record)
{
    record_set_rank_count(record, count);
    for (int rank = 0; rank < count; rank++) {
        struct rank_record *entry = &record->ranks[rank];
        entry->device = facts[rank].device;
        entry->device.copy_in_gb_s = entry->device.copy_out_gb_s = entry->device.compute_tflops =
            NAN;
        const struct locality *locality = &facts[rank].machine.locality;
        entry->numa_node = locality->knows_numa_node ? locality->numa_node : NONE;
        record_nic(&facts[rank], !facts[rank].shuns_rdma, entry);
        entry->pid = facts[rank].pid;
        PUT(entry->host, "%s", facts[rank].host);
        PUT(entry->slurm_node, "%s", facts[rank].slurm_node);
    }
}

static bool before_opening(const struct doctor *doctor)
{
    list_machines(doctor);
    bool can_run = check_obstacles(doctor);
    can_run &= check_placement(doctor, &own_placement_words);
    can_run &= check_interfaces(doctor);
    check_variables(doctor);
    check_hostnames(doctor);
    check_host(doctor);
    check_ports(doctor);
    check_roce(doctor);
    if (can_run)
        check_coverage(doctor);
    return can_run;
}

// What was not looked at is said too, so that it is not taken for sound.
static void summarise(const struct doctor *doctor)
{
    struct record *record = doctor->record;
    int installed = 0, unread = 0;
    bool has_all_settings = true;
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct facts *facts = &doctor->facts[rank];
        installed += record->ranks[rank].local_rank == 0 ? facts->machine.node_devices : 0;
        unread += facts->device.is_present &&
                  !(doctor->vendor->knows_health && doctor->vendor->knows_health(facts));
        has_all_settings &= !facts->machine.variables.is_partial;
    }
    struct text summary = {0};
    if (record->ranks[0].device.is_present) {
        text_add(&summary, "%d %s%s%s", record->rank_count,
                 record->rank_count > 1 ? "distinct " : "", record->terms->device,
                 plural(record->rank_count));
        if (installed > record->rank_count)
            text_add(&summary, ", of %d installed", installed);
        text_add(&summary, "; ");
    }
    text_add(&summary, doctor->is_alone         ? "no fault found on this node"
                       : record->rank_count > 1 ? "versions and settings agree"
                                                : "no fault found");
    if (!has_all_settings)
        text_add(&summary, "; some settings unread");
    if (unread > 0)
        text_add(&summary, "; health of %d unknown", unread);
    PUT(record->set_up_summary, "%s", summary.chars);
    text_free(&summary);
}

static bool after_opening(const struct doctor *doctor)
{
    list_software(doctor);
    bool can_run = check_obstacles(doctor);
    can_run &= check_versions(doctor);
    check_hardware(doctor);
    check_near_nics(doctor);
    check_preloads(doctor, "Launch without them (env -u LD_PRELOAD ddpbench; see also "
                           "/etc/ld.so.preload), or accept them with --waive preload");
    check_port_setting(doctor);
    check_mpi_path(doctor);
    summarise(doctor);
    return can_run;
}

bool rules_check(const struct doctor *doctor, enum check_stage stage)
{
    if (stage == CHECK_OPTIONS)
        return check_options(doctor);
    bool can_run = true;
    if (stage == CHECK_BEFORE_OPENING)
        can_run = before_opening(doctor);
    else if (stage == CHECK_AFTER_OPENING)
        can_run = after_opening(doctor);
    else if (stage == CHECK_AFTER_TESTS)
        check_ports_after_tests(doctor);
    return (!doctor->vendor->check || doctor->vendor->check(doctor, stage)) && can_run;
}
