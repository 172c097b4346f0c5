#include "run/setup.h"

#include "backend/pci.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "doctor/placement.h"
#include "doctor/rules.h"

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
    double from_the_end = run->complaint.length > 0 ? job->size - job->rank : 0;
    job_max(job, &from_the_end, 1);
    if (from_the_end == 0)
        return true;

    struct ledger *ledger = &run->reports.ledger;
    char complaint[sizeof ledger->record.usage_error];
    PUT(complaint, "%s", text_chars(&run->complaint));
    text_make_printable(complaint);
    job_broadcast(job, job->size - (int)from_the_end, complaint, sizeof complaint);
    lock(&ledger->lock);
    PUT(ledger->record.usage_error, "%s", complaint);
    unlock(&ledger->lock);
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
    struct ledger *ledger = &run->reports.ledger;
    lock(&ledger->lock);
    ledger->record.seed = numbers[0];
    ledger->record.run_id = numbers[1];
    unlock(&ledger->lock);
}

static void identify(struct run *run, struct facts *facts)
{
    facts->pid = (int)getpid();
    PUT(facts->host, "%s", pulse_read(&run->pulse).host);
    const char *slurm_node = getenv("SLURMD_NODENAME");
    PUT(facts->slurm_node, "%s", slurm_node ? slurm_node : "");
    text_make_printable(facts->slurm_node);
    struct text summary = {0};
    options_summarise(&run->options, &run->catalog, &summary);
    facts->options_hash = hash_string(0, text_chars(&summary));
    PUT(facts->options, "%s", text_chars(&summary));
    text_free(&summary);
}

static void record_ranks(const struct job *job, const struct facts *all, struct record *record)
{
    record_set_rank_count(record, job->size);
    record->nodes = job->node_count;
    for (int rank = 0; rank < job->size; rank++) {
        struct rank_record *entry = &record->ranks[rank];
        entry->node = job->node_of[rank];
        entry->local_rank = job->local_rank_of[rank];
        entry->device = all[rank].device;
        entry->pid = all[rank].pid;
        PUT(entry->host, "%s", all[rank].host);
        PUT(entry->slurm_node, "%s", all[rank].slurm_node);
    }
}

// Gathers everyone's facts, applies a rule on the keepers, and tells all whether it held.
static bool apply(struct run *run, const struct facts *mine,
                  bool (*rule)(const struct facts *, struct record *))
{
    struct session *session = &run->session;
    struct facts *all = job_gather(&run->job, mine, sizeof *mine);
    struct record *record = session_edit(session);
    double outcome[2] = {0};
    if (record) {
        record_ranks(&run->job, all, record);
        outcome[0] = !rule(all, record);
        outcome[1] = rules_most_sharers(all, record);
        session_commit(session, false);
    }
    free(all);
    job_max(&run->job, outcome, COUNT_OF(outcome));
    session->device_sharers = (int)outcome[1];
    return outcome[0] == 0;
}

struct candidate {
    const struct backend_kind *kind;
    const struct memory_ops *memory; // NULL if it would not load
    struct device_survey survey;
};

static void survey(struct candidate *candidate, const struct backend_kind *kind)
{
    *candidate = (struct candidate){.kind = kind};
    candidate->memory = kind->load_memory(&candidate->survey);
    if (candidate->memory && candidate->memory->survey)
        candidate->memory->survey(&candidate->survey);
}

static bool is_on_this_node(const struct candidate *candidate)
{
    const struct backend_kind *kind = candidate->kind;
    return candidate->survey.is_installed || pci_accelerator_count(kind->pci_vendor) > 0 ||
           access(kind->device_file, F_OK) == 0;
}

// An accelerator that cannot be used is a finding, never a reason to test host memory instead.
static void choose_backend(struct run *run, struct candidate *choice)
{
    bool is_auto = run->options.backend == BACKEND_AUTO;
    for (int i = 0; is_auto && i < backend_kind_count; i++) {
        if (!backend_kinds[i].pci_vendor)
            continue;
        survey(choice, &backend_kinds[i]);
        if (job_any(&run->job, is_on_this_node(choice)))
            return;
    }
    survey(choice, &backend_kinds[is_auto ? backend_kind_count - 1 : run->options.backend - 1]);
}

static void take_seat(struct run *run, const struct candidate *choice, struct facts *facts)
{
    const struct device_survey *seen = &choice->survey;
    uint64_t view = placement_view(seen);
    uint64_t *views = job_share_in_node(&run->job, &view, sizeof view);
    facts->needs_device = !choice->memory || choice->memory->is_device;
    facts->seat = placement_seat(views, run->job.local_size, run->job.local_rank, seen->count);
    free(views);
    PUT(facts->visibility, "%s", seen->visibility);
    int index =
        placement_device(facts->seat, is_chosen(run->options.waived, FINDING_TOO_FEW_DEVICES));
    if (index != NONE)
        facts->device = seen->devices[index];
    if (facts->needs_device && seen->count == 0)
        facts->obstacle = seen->obstacle;
    text_make_printable(facts->obstacle.cause);
}

static bool device_answers(void *memory)
{
    return ((struct memory *)memory)->ops->answers(memory);
}

static void open_backend(struct run *run, const struct candidate *choice, struct facts *facts)
{
    struct backend *backend = &run->backend;
    const struct transport_ops *transport = choice->kind->transport;
    const char *remedy =
        "See with nvidia-smi whether another process holds that GPU in exclusive mode, "
        "and that ddpbench was built for its architecture.";
    backend->memory = choice->memory->open(facts->device.index, &backend->error);
    if (backend->memory && backend_wait(backend, NULL) &&
        (!choice->memory->identify || choice->memory->identify(backend->memory, &facts->device))) {
        backend->transport = transport->open(backend->memory, &backend->error);
        remedy = transport->load_remedy;
    }
    if (backend->transport) {
        if (choice->memory->answers)
            watchdog_set_device(&run->watchdog, device_answers, backend->memory);
        return;
    }
    session_require(&run->session, facts->needs_device);
    PUT(facts->obstacle.cause, "%s", backend->error.message);
    PUT(facts->obstacle.remedy, "%s", remedy);
    // A device that has failed cannot be expected to close cleanly.
    (void)backend_close(backend);
}

static void record_backend(struct run *run, const struct candidate *choice)
{
    struct ledger *ledger = &run->reports.ledger;
    struct record *record = &ledger->record;
    lock(&ledger->lock);
    run->backend.kind = choice->kind;
    PUT(record->backend, "%s", choice->kind->name);
    PUT(record->memory, "%s", choice->memory ? choice->memory->name : "");
    if (run->backend.transport)
        PUT(record->library, "%s", run->backend.transport->library);
    if (run->backend.transport && run->options.backend == BACKEND_AUTO && !choice->kind->pci_vendor)
        PUT(record->backend_reason, "no accelerator was found");
    unlock(&ledger->lock);
}

bool setup_agree_on_options(struct run *run)
{
    struct facts facts = {0};
    share_seed(run);
    identify(run, &facts);
    return apply(run, &facts, rules_check_options);
}

bool setup_open_backend(struct run *run)
{
    struct facts facts = {0};
    identify(run, &facts);

    pulse_phase(&run->pulse, PHASE_DEVICE_SETUP, NONE);
    struct candidate choice;
    choose_backend(run, &choice);
    take_seat(run, &choice, &facts);
    record_backend(run, &choice);
    if (!apply(run, &facts, rules_check_devices))
        return false;

    open_backend(run, &choice, &facts);
    record_backend(run, &choice);
    return apply(run, &facts, rules_check_obstacles);
}
