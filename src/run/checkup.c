#include "run/checkup.h"

#include "backend/pci.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/descriptors.h"
#include "base/hash.h"
#include "base/lock.h"
#include "doctor/probe/host.h"
#include "doctor/probe/launch.h"
#include "doctor/probe/libraries.h"
#include "doctor/probe/network.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The launcher's first process speaks for all: the others end quietly, so that the launcher lets
// it finish. Nested processes cannot know whether there are others, and each answers to a parent.
// A limit may be one node's alone, so its processes speak up unless the launcher ends them first.
static enum exit_code refuse_launch(struct run *run, const struct launch_facts *facts)
{
    static const double FIRST_PROCESS_SECONDS = 3;
    struct reports *reports = &run->reports;
    struct record *record = &reports->shared.record;
    if (!facts->speaks && facts->mpi_parent == 0 && !launch_lacks_files(facts))
        return EXIT_PASS;
    if (!facts->speaks && facts->mpi_parent == 0)
        clock_sleep(FIRST_PROCESS_SECONDS);
    reports_check_paths(reports, &run->complaint);
    if (run->complaint.length > 0)
        return run_refuse(run);
    reports->is_reporter = true;
    record_set_rank_count(record, facts->launch.size);
    record->set_up = record->finished = true;
    if (facts->speaks || facts->mpi_parent == 0)
        return reports_conclude(reports);
    (void)reports_save(reports, &run->complaint); // the exit code is a failure either way
    (void)fprintf(stderr, "ddpbench: [nested-launch] started from inside rank %d of an MPI job\n",
                  facts->launch.rank);
    return EXIT_SETUP;
}

static void foresee_mpi_interface(struct launch launch, struct record *record)
{
    int local_size = launch_number("OMPI_COMM_WORLD_LOCAL_SIZE");
    bool spans_nodes = launch.launcher == LAUNCHER_OPEN_MPI
                           ? local_size != NONE && local_size < launch.size
                           : launch_number("SLURM_STEP_NUM_NODES") > 1;
    if (!spans_nodes)
        return;
    struct machine machine = {0};
    struct settings settings = settings_read(LIBRARY_MPI);
    probe_network(&settings, &machine);
    settings_free(&settings);
    rules_foresee_mpi_interface(&machine, record);
}

bool checkup_before_mpi(struct run *run, struct launch launch, enum exit_code *exit_code)
{
    struct record *record = &run->reports.shared.record;
    struct launch_facts facts;
    probe_launch(launch, &facts);
    probe_launch_obstacles(&facts);
    facts.file_limit = descriptors_limit();
    facts.open_files = descriptors_open();
    if (!launch_check(&facts, record)) {
        *exit_code = refuse_launch(run, &facts);
        return false;
    }
    foresee_mpi_interface(launch, record);
    return true;
}

bool checkup_after_mpi(struct run *run)
{
    if (run->is_library || run->job.size > 1)
        return true;
    struct launch_facts facts;
    probe_launch(run->launch, &facts);
    facts.world_size = run->job.size;
    struct shared_record *shared = &run->reports.shared;
    lock(&shared->lock);
    bool was_waived = false;
    for (int i = 0; i < shared->record.finding_count; i++)
        was_waived |= shared->record.findings[i].id == FINDING_LAUNCHER_MISMATCH;
    bool can_run = was_waived || launch_check(&facts, &shared->record);
    if (!can_run)
        run->reports.is_reporter = facts.speaks;
    unlock(&shared->lock);
    return can_run;
}

struct facts *checkup_start(struct run *run)
{
    run->checkup = NEW_ARRAY(struct checkup, 1);
    struct facts *facts = &run->checkup->mine;
    PUT(facts->host, "%s", progress_read(&run->progress).host);
    const char *slurm_node = getenv("SLURMD_NODENAME");
    PUT(facts->slurm_node, "%s", slurm_node ? slurm_node : "");
    text_make_printable(facts->slurm_node);
    facts->pid = (int)getpid();
    struct text summary = {0};
    options_summarise(&run->options, &run->catalog, &summary);
    facts->options_hash = hash_string(0, text_chars(&summary));
    PUT(facts->options, "%s", text_chars(&summary));
    text_free(&summary);
    return facts;
}

void checkup_probe_node(struct run *run, const struct backend_kind *kind)
{
    struct checkup *checkup = run->checkup;
    struct machine *machine = &checkup->mine.machine;
    checkup->settings = settings_read(library_of_backend(kind->name));
    settings_to_variables(&checkup->settings, &machine->variables);
    probe_host(machine);
    probe_network(&checkup->settings, machine);
    probe_preloads(machine);

    bool is_cuda = kind->load_memory == cuda_memory;
    if (is_cuda)
        checkup->nvml = nvml_open(checkup->nvml_absence, sizeof checkup->nvml_absence);
    nvml_driver_version(checkup->nvml, &checkup->mine.software[SOFTWARE_DRIVER]);
    if (is_cuda || kind->pci_vendor)
        machine->node_devices =
            pci_accelerator_count(is_cuda ? PCI_VENDOR_NVIDIA : kind->pci_vendor);
    // NVML shows only what a scheduler has granted, which may rightly differ between nodes.
    if (machine->node_devices == 0 && !getenv("SLURM_JOB_ID"))
        machine->node_devices = nvml_device_count(checkup->nvml);
}

void checkup_probe_device(struct checkup *checkup, struct facts *facts)
{
    facts->health = nvml_health(checkup->nvml, facts->device.bus_id);
    if (checkup->settings.library == LIBRARY_HCCL)
        facts->device_ports = probe_gaudi_ports(facts->device.bus_id);
}

void checkup_explain_error(void *context, struct error *error)
{
    struct checkup *checkup = context;
    struct health now = nvml_health(checkup->nvml, checkup->mine.device.bus_id);
    struct text faults = {0};
    health_name_new_faults(&checkup->mine.health, &now, &faults);
    if (faults.length > 0) {
        enum { ROOM_FOR_FAULTS = 160 };
        struct error raised = *error;
        PUT(error->message, "%.*s; NVML says of the GPU: %s",
            (int)sizeof raised.message - ROOM_FOR_FAULTS, raised.message, faults.chars);
    }
    text_free(&faults);
    // An NVLink goes down at both of its ends, so that alone convicts neither.
    now.nvlinks = checkup->mine.health.nvlinks;
    health_name_new_faults(&checkup->mine.health, &now, &faults);
    if (faults.length > 0)
        error->origin = ERROR_DEVICE;
    text_free(&faults);
}

static void record_ranks(const struct job *job, const struct facts *all, struct record *record)
{
    rules_record_ranks(all, job->size, record);
    record->nodes = job->node_count;
    for (int rank = 0; rank < job->size; rank++) {
        record->ranks[rank].node = job->node_of[rank];
        record->ranks[rank].local_rank = job->local_rank_of[rank];
    }
}

bool checkup_share(struct run *run, size_t from, size_t to, rules_stage *stage)
{
    struct checkup *checkup = run->checkup;
    struct session *session = &run->session;
    char *parts = job_gather(&run->job, (const char *)&checkup->mine + from, to - from);
    if (parts && !checkup->all)
        checkup->all = NEW_ARRAY(struct facts, run->job.size);
    for (int rank = 0; parts && rank < run->job.size; rank++)
        memcpy((char *)&checkup->all[rank] + from, parts + (size_t)rank * (to - from), to - from);
    free(parts);

    double outcome[2] = {0};
    struct record *record = session_edit(session);
    if (record) {
        if (from <= offsetof(struct facts, device))
            record_ranks(&run->job, checkup->all, record);
        struct doctor doctor = {checkup->all, record, checkup->settings.library};
        outcome[0] = !stage(&doctor);
        outcome[1] = rules_most_sharers(&doctor);
        session_commit(session, false);
    }
    job_max(&run->job, outcome, COUNT_OF(outcome));
    session->device_sharers = (int)outcome[1];
    return outcome[0] == 0;
}

bool checkup_after_connect(struct run *run)
{
    struct checkup *checkup = run->checkup;
    struct nccl_log log = log_tap_read(&checkup->tap);
    checkup->mine.nccl = log.choice;
    run->session.tuning = log.tuning;
    run->session.tuning.crosses_network = run->job.node_count > 1 && !log.choice.is_one_node;
    bool can_run = CHECKUP_SHARE(run, nccl, nccl, rules_after_connecting);
    if (can_run && run->options.command == COMMAND_RUN)
        nvml_watch_clocks(checkup->nvml, checkup->mine.device.bus_id);
    return can_run;
}

void checkup_after_tests(struct run *run)
{
    struct checkup *checkup = run->checkup;
    struct facts *facts = &checkup->mine;
    facts->nccl = log_tap_read(&checkup->tap).choice;
    uint64_t reasons = nvml_collect_clock_reasons(checkup->nvml);
    facts->health_after = nvml_health(checkup->nvml, facts->device.bus_id);
    facts->health_after.clock_reasons |= reasons;
    facts->dropped_ports = probe_dropped_ports(&facts->machine);
    CHECKUP_SHARE(run, nccl, dropped_ports, rules_after_tests);
}

void checkup_free(struct run *run)
{
    struct checkup *checkup = run->checkup;
    if (!checkup)
        return;
    run->progress.explain = NULL;
    log_tap_close(&checkup->tap);
    nvml_close(checkup->nvml);
    settings_free(&checkup->settings);
    free(checkup->all);
    free(checkup);
    run->checkup = NULL;
}
