// `ddpbench doctor` without a launcher: the rules see one rank for each device of this node.
#include "run/doctor_alone.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/sysfile.h"
#include "doctor/launch.h"
#include "doctor/probe/host.h"
#include "doctor/probe/libraries.h"
#include "run/candidate.h"
#include "run/checkup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RANKS_ON_A_HOST = 2 };

// What came of trying one back end on the first device.
struct trial_run {
    struct candidate candidate;
    struct facts facts;
    char library[96];
};

static void survey_backend(const struct backend_kind *kind, struct trial_run *trial)
{
    candidate_survey(&trial->candidate, kind);
    int count = trial->candidate.survey.count;
    candidate_seat(&trial->candidate, (struct seat){.visible = count}, count ? 0 : NONE,
                   &trial->facts);
}

static void try_backend(struct trial_run *trial)
{
    // MPI's transport cannot be opened without starting MPI.
    struct backend backend = {trial->candidate.kind};
    if (trial->facts.device.is_present &&
        candidate_open(&trial->candidate, &backend, !backend.kind->uses_mpi_network,
                       &trial->facts) &&
        backend.transport)
        PUT(trial->library, "%s", backend.transport->library);
    (void)backend_close(&backend); // it has told what it can
}

static void list_backend(const struct trial_run *trial, struct record *record)
{
    const struct backend_kind *kind = trial->candidate.kind;
    int count = trial->candidate.survey.count;
    struct text words = {0};
    if (trial->facts.obstacle.cause[0])
        text_add(&words, "cannot be used: %s", trial->facts.obstacle.cause);
    else if (count == 0)
        text_add(&words, "loads: %s on host memory", record->mpi_library);
    else if (kind->uses_mpi_network)
        text_add(&words, "loads, and needs a CUDA-aware MPI, which only a launch can show");
    else
        text_add(&words, "loads: %s on %d device%s", trial->library, count, plural(count));
    char name[NAME_BYTES];
    PUT(name, "back end %s", kind->name);
    record_add_inventory(record, name, words.chars, NULL, 0);
    text_free(&words);
}

static const struct trial_run *choose(const struct run *run, const struct trial_run *trials)
{
    if (run->options.backend != BACKEND_AUTO)
        return &trials[run->options.backend - 1];
    const struct trial_run *on_host = trials;
    for (int i = 0; i < backend_kind_count; i++) {
        if (backend_kinds[i]->pci_vendor && candidate_is_on_this_node(&trials[i].candidate))
            return &trials[i];
        if (backend_kinds[i] == &mpi_backend)
            on_host = &trials[i];
    }
    return on_host;
}

static void probe_before_opening(struct run *run, const struct trial_run *choice, int count)
{
    struct checkup *checkup = run->checkup;
    const struct device_survey *survey = &choice->candidate.survey;
    struct facts *common = &checkup->mine;
    candidate_seat(&choice->candidate, choice->facts.seat, NONE, common);
    checkup_probe_node(run, choice->candidate.kind);
    common->machine.local_size = survey->count > 0 ? survey->count : RANKS_ON_A_HOST;
    checkup->all = NEW_ARRAY(struct facts, count);
    for (int i = 0; i < count; i++) {
        struct facts *facts = &checkup->all[i];
        *facts = *common;
        if (i < survey->count)
            facts->device = survey->devices[i];
        nvml_other_processes(checkup->nvml, facts->device.bus_id, NULL, 0, false, &facts->machine);
        probe_affinity(facts->device.bus_id, &facts->machine.affinity);
    }
}

static void probe_after_opening(struct checkup *checkup, const struct trial_run *choice, int count)
{
    const struct device_survey *survey = &choice->candidate.survey;
    for (int i = 0; i < count; i++) {
        struct facts *facts = &checkup->all[i];
        // Opening the first device may have told more of its name, which holds for its like.
        if (strcmp(facts->device.name, survey->devices[0].name) == 0)
            PUT(facts->device.name, "%s", choice->facts.device.name);
        probe_software(&checkup->settings, survey, choice->library[0] ? choice->library : NULL,
                       facts);
        checkup_probe_device(checkup, facts);
    }
}

static void judge_node(struct run *run, const struct trial_run *trials,
                       const struct trial_run *choice, int count)
{
    struct checkup *checkup = run->checkup;
    struct record *record = &run->reports.shared.record;
    PUT(record->library, "%s", choice->library);
    rules_record_ranks(checkup->all, count, record);
    for (int i = 0; i < backend_kind_count; i++)
        list_backend(&trials[i], record);
    record->nodes = 1;
    for (int rank = 0; rank < count; rank++) {
        record->ranks[rank].node = 0;
        record->ranks[rank].local_rank = rank;
    }
    struct doctor doctor = {checkup->all, record, checkup->settings.library, .is_alone = true};
    if (rules_before_opening(&doctor)) {
        checkup->all[0].obstacle = choice->facts.obstacle;
        if (rules_after_opening(&doctor))
            rules_after_connecting(&doctor);
    }
    if (checkup->nvml_absence[0])
        record_add_inventory(record, "NVML", checkup->nvml_absence, NULL, 0);
    record->set_up = true;
}

// Open MPI counts cores, or the tasks of a Slurm allocation, and refuses more ranks than that.
static bool may_lack_slots(const struct machine *machine)
{
    uint64_t is_active;
    bool has_threads =
        sysfile_number("/sys/devices/system/cpu/smt/active", "", &is_active) && is_active;
    return machine->local_size * (has_threads ? 2 : 1) > machine->affinity.cpus ||
           getenv("SLURM_JOB_ID");
}

static bool print_launch_line(const struct run *run)
{
    const struct machine *machine = &run->checkup->all[0].machine;
    bool is_open_mpi = open_mpi_major(run->reports.shared.record.mpi_library);
    char mpirun[PATH_MAX];
    probe_mpirun(mpirun, sizeof mpirun);
    struct text launcher = {0}, program = {0};
    text_add_shell_word(&launcher, mpirun);
    text_add(&launcher, " -np %d --bind-to none%s%s", machine->local_size,
             is_open_mpi && may_lack_slots(machine) ? " --oversubscribe" : "",
             is_open_mpi && geteuid() == 0 ? " --allow-run-as-root" : "");
    text_add_shell_word(&program, program_invocation_name);
    if (run->options.backend != BACKEND_AUTO)
        text_add(&program, " --backend %s", run->backend.kind->name);
    bool fits = launcher.length + 1 + program.length < TERMINAL_COLUMNS;
    bool printed = printf("\nTo test this node:\n%s%s%s\n", launcher.chars, fits ? " " : " \\\n  ",
                          program.chars) > 0 &&
                   fflush(stdout) == 0;
    text_free(&launcher);
    text_free(&program);
    return printed;
}

// Returns whether a launch would get as far as the tests.
static bool examine_node(struct run *run)
{
    // A sick driver can hang any of these calls.
    progress_phase(&run->progress, PHASE_DEVICE_SETUP, NONE);
    checkup_start(run);
    struct trial_run *trials = NEW_ARRAY(struct trial_run, backend_kind_count);
    for (int i = 0; i < backend_kind_count; i++)
        survey_backend(backend_kinds[i], &trials[i]);
    const struct trial_run *choice = choose(run, trials);
    candidate_record(&choice->candidate, run);
    int count = choice->candidate.survey.count > 0 ? choice->candidate.survey.count : 1;
    probe_before_opening(run, choice, count);
    for (int i = 0; i < backend_kind_count; i++)
        try_backend(&trials[i]);
    probe_after_opening(run->checkup, choice, count);

    lock(&run->reports.shared.lock);
    judge_node(run, trials, choice, count);
    unlock(&run->reports.shared.lock);
    bool can_launch = !choice->facts.obstacle.cause[0];
    free(trials);
    return can_launch;
}

enum exit_code doctor_alone(struct run *run)
{
    if (!run_arm(run, (struct launch){.size = 1})) {
        (void)fprintf(stderr, "ddpbench: the watchdog cannot be started: %s\n", strerror(errno));
        return EXIT_ERROR;
    }
    if (run->complaint.length > 0) {
        watchdog_stop(&run->watchdog);
        return run_refuse(run);
    }
    bool can_launch = examine_node(run);
    run->is_complete = true;
    enum exit_code exit_code = run_conclude(run);
    watchdog_stop(&run->watchdog);
    // The report has been written, and has said so if standard output cannot be.
    if (can_launch)
        (void)print_launch_line(run);
    return exit_code;
}
