#include "run/setup.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "doctor/placement.h"
#include "doctor/probe/host.h"
#include "doctor/probe/libraries.h"
#include "job/mpi_library.h"
#include "measure/collective.h"
#include "run/candidate.h"
#include "run/checkup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

bool setup_agree_on_usage(struct run *run)
{
    struct job *job = &run->job;
    if (run->complaint.length == 0 && run->options.root >= job->size)
        text_add(&run->complaint, "-r, --root: there is no rank %" PRId64 " among %d",
                 run->options.root, job->size);
    int complainer = job_first(job, run->complaint.length > 0);
    if (complainer == NONE)
        return true;

    struct shared_record *shared = &run->reports.shared;
    char complaint[sizeof shared->record.usage_error];
    PUT(complaint, "%s", text_chars(&run->complaint));
    text_make_printable(complaint);
    job_broadcast(job, complainer, complaint, sizeof complaint);
    lock(&shared->lock);
    PUT(shared->record.usage_error, "%s", complaint);
    unlock(&shared->lock);
    return false;
}

// Small enough for a reader that keeps JSON numbers in doubles, and for a person to type.
static int64_t random_number(void)
{
    uint32_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
        number = (uint32_t)hash_number((uint64_t)getpid(), (uint64_t)(1e9 * clock_now()));
    return number;
}

static void share_seed(struct run *run)
{
    int64_t numbers[] = {run->options.seed == NONE ? random_number() : run->options.seed,
                         random_number()};
    job_broadcast(&run->job, REPORTER, numbers, sizeof numbers);
    run->session.seed = (uint64_t)numbers[0];
    struct shared_record *shared = &run->reports.shared;
    lock(&shared->lock);
    shared->record.seed = numbers[0];
    shared->record.run_id = numbers[1];
    unlock(&shared->lock);
}

bool setup_agree_on_options(struct run *run)
{
    // First, since lone ranks all take themselves for the reporter until then.
    bool is_one_job = checkup_after_mpi(run);
    share_seed(run);
    checkup_start(run);
    bool agree = CHECKUP_SHARE(run, host, options, rules_check_options);
    struct shared_record *shared = &run->reports.shared;
    lock(&shared->lock);
    rules_drop_foresight(&shared->record);
    unlock(&shared->lock);
    return agree && is_one_job;
}

// An accelerator that cannot be used is a finding, never a reason to test host memory instead.
static void choose_backend(struct run *run, struct candidate *choice)
{
    bool is_auto = run->options.backend == BACKEND_AUTO;
    for (int i = 0; is_auto && i < backend_kind_count; i++) {
        if (!backend_kinds[i]->pci_vendor)
            continue;
        candidate_survey(choice, backend_kinds[i]);
        if (job_any(&run->job, candidate_is_on_this_node(choice)))
            return;
    }
    candidate_survey(choice, is_auto ? &mpi_backend : backend_kinds[run->options.backend - 1]);
}

static void take_seat(struct run *run, const struct candidate *choice, struct facts *facts)
{
    const struct device_survey *seen = &choice->survey;
    uint64_t view = placement_view(seen);
    uint64_t *views = job_share_in_node(&run->job, &view, sizeof view);
    struct seat seat = placement_seat(views, run->job.local_size, run->job.local_rank, seen->count);
    free(views);
    seat.is_callers = run->is_library && seen->has_current && seen->count > 0;
    bool may_share = is_chosen(run->options.waived, FINDING_TOO_FEW_DEVICES);
    candidate_seat(choice, seat,
                   seat.is_callers ? seen->current : placement_device(seat, may_share), facts);
}

struct neighbour {
    int pid;
    char bus_id[NAME_BYTES];
};

// Before any rank opens its device, so that whatever is found on it belongs to someone else.
static void look_at_neighbours(struct run *run, const struct candidate *choice, struct facts *facts)
{
    struct nvml *nvml = run->checkup->nvml;
    struct neighbour me = {facts->pid};
    PUT(me.bus_id, "%s", facts->device.bus_id);
    struct neighbour *all = job_share_in_node(&run->job, &me, sizeof me);
    int *pids = NEW_ARRAY(int, run->job.local_size);
    for (int i = 0; i < run->job.local_size; i++) {
        pids[i] = all[i].pid;
        // Only if its own GPU is shown does the absence of another mean anything.
        facts->machine.hidden_peers += me.bus_id[0] && all[i].bus_id[0] &&
                                       nvml_hides(nvml, all[i].bus_id) &&
                                       !nvml_hides(nvml, me.bus_id);
    }
    if (facts->device.is_present)
        nvml_other_processes(nvml, me.bus_id, pids, run->job.local_size,
                             run->is_library || choice->survey.has_current, &facts->machine);
    free(pids);
    free(all);
}

static bool reaches_all_ranks(const struct options *options)
{
    for (int i = 0; i < collective_count; i++)
        if (is_chosen(options->collectives, i) && collectives[i]->kind == CALL_ALLTOALL)
            return true;
    return false;
}

static void probe_before_opening(struct run *run, const struct candidate *choice,
                                 struct facts *facts)
{
    struct machine *machine = &facts->machine;
    checkup_probe_node(run, choice->kind);
    machine->local_size = run->job.local_size;
    machine->reaches_all_ranks = reaches_all_ranks(&run->options);
    // A host program may mean to test only a part of its job.
    machine->slurm_job_nodes = run->is_library ? 0 : launch_number("SLURM_JOB_NUM_NODES");
    probe_affinity(facts->device.bus_id, &machine->affinity);
    look_at_neighbours(run, choice, facts);
}

static bool device_answers(void *memory)
{
    return ((struct memory *)memory)->ops->answers(memory);
}

static void open_backend(struct run *run, const struct candidate *choice, struct facts *facts)
{
    struct checkup *checkup = run->checkup;
    struct backend *backend = &run->backend;
    run->session.log = &checkup->tap;
    if (checkup->settings.library == LIBRARY_NCCL)
        log_tap_open(&checkup->tap, &checkup->settings, !run->is_library);
    if (!candidate_open(choice, backend, true, facts)) {
        session_require(&run->session, facts->needs_device);
        // A device that has failed cannot be expected to close cleanly.
        if (backend->memory)
            backend->memory->is_guest = run->is_library;
        (void)backend_close(backend);
    } else if (choice->memory->answers) {
        watchdog_set_device(&run->watchdog, device_answers, backend->memory);
    }
    probe_software(&checkup->settings, &choice->survey,
                   backend->transport ? backend->transport->library : NULL, facts);
    if (backend->memory) {
        facts->generation = backend->memory->generation;
        facts->has_gpudirect = backend->memory->has_gpudirect;
    }
    PUT(facts->pml, "%s", mpi_pml());
    checkup_probe_device(checkup, facts);
    run->progress.explain = checkup_explain_error;
    run->progress.explain_context = checkup;
}

bool setup_open_backend(struct run *run)
{
    struct facts *facts = &run->checkup->mine;
    progress_phase(&run->progress, PHASE_DEVICE_SETUP, NONE);
    struct candidate choice;
    choose_backend(run, &choice);
    take_seat(run, &choice, facts);
    candidate_record(&choice, run);
    probe_before_opening(run, &choice, facts);
    if (!CHECKUP_SHARE(run, needs_device, obstacle, rules_before_opening))
        return false;

    open_backend(run, &choice, facts);
    candidate_record(&choice, run);
    return CHECKUP_SHARE(run, device, health, rules_after_opening);
}
