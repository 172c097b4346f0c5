#include "setup/setup.h"

#include "base/hash.h"
#include "base/lock.h"
#include "base/sysfile.h"
#include "job/mpi_library.h"
#include "measure/collective.h"
#include "vendor/health/watch.h"

#include <string.h>
#include <unistd.h>

static void describe_speed(void *context, struct text *words)
{
    const struct setup *setup = context;
    if (setup->probing.watch)
        health_watch_describe_speed(setup->probing.watch, words);
}

void setup_start(struct setup *setup, struct session *session, const struct catalog *catalog,
                 bool is_guest)
{
    *setup = (struct setup){session, is_guest,
                            .probing = {&setup->settings, &setup->choice.survey, session->backend}};
    session->describe_speed = describe_speed;
    session->describe_context = setup;
    struct facts *facts = &setup->mine;
    const char *slurm_node = getenv("SLURMD_NODENAME");
    sysfile_host_name(facts->host, sizeof facts->host);
    PUT(facts->slurm_node, "%s", slurm_node ? slurm_node : "");
    text_make_printable(facts->host);
    text_make_printable(facts->slurm_node);
    facts->pid = (int)getpid();
    struct text summary = {0};
    options_summarise(session->options, catalog, &summary);
    facts->options_hash = hash_string(0, text_chars(&summary));
    PUT(facts->options, "%s", text_chars(&summary));
    text_free(&summary);
}

void setup_free(struct setup *setup)
{
    if (setup->probing.watch)
        health_watch_stop(setup->probing.watch);
    if (setup->probing.monitor)
        setup->choice.kind->vendor->close(setup->probing.monitor);
    free((void *)setup->probing.neighbours);
    settings_free(&setup->settings);
    free(setup->ports.readings);
    free(setup->all);
}

void setup_record_choice(struct setup *setup)
{
    const struct session *session = setup->session;
    const struct candidate *choice = &setup->choice;
    struct record *record = &session->shared->record;
    lock(&session->shared->lock);
    record->terms = choice->kind->vendor->rules->terms;
    PUT(record->backend, "%s", choice->kind->name);
    PUT(record->memory, "%s", choice->memory ? choice->memory->name : "");
    if (session->backend->transport)
        PUT(record->library, "%s", session->backend->transport->library);
    if (session->options->backend == BACKEND_AUTO && !choice->kind->vendor->pci_id)
        PUT(record->backend_reason, "no accelerator was found");
    unlock(&session->shared->lock);
}

void setup_probe_node(struct setup *setup)
{
    const struct backend_kind *kind = setup->choice.kind;
    struct machine *machine = &setup->mine.machine;
    setup->settings = probe_settings(kind->library);
    settings_to_variables(&setup->settings, &machine->variables);
    probe_host(machine);
    probe_nics(&setup->settings, machine);
    setup->mine.shuns_rdma = probe_shuns_rdma(&setup->settings, machine);
    probe_preloads(machine);
    if (kind->vendor->pci_id)
        machine->node_devices =
            pci_accelerator_count(kind->vendor->pci_id, kind->vendor->is_accelerator);
}

void setup_probe_vendor(struct setup *setup, enum check_stage stage, struct facts *facts)
{
    if (setup->choice.kind && setup->choice.kind->vendor->probe)
        setup->choice.kind->vendor->probe(&setup->probing, stage, facts);
}

void setup_explain_error(void *context, struct error *error)
{
    const struct setup *setup = context;
    if (setup->probing.watch)
        health_watch_explain(setup->probing.watch, error);
}

static void choose_backend(struct job *job, int asked, struct candidate *choice)
{
    if (asked != BACKEND_AUTO)
        candidate_survey(choice, backend_kind_at(asked - 1));
    for (const struct vendor *const *vendor = vendors; asked == BACKEND_AUTO && *vendor; vendor++) {
        candidate_survey(choice, (*vendor)->backends);
        if (job_any(job, candidate_suits_node(choice)))
            return;
    }
}

static void take_device(struct setup *setup)
{
    struct job *job = setup->session->job;
    const struct device_survey *seen = &setup->choice.survey;
    uint64_t view = placement_view(seen);
    uint64_t *views = job_share_in_node(job, &view, sizeof view);
    struct assignment own = placement_assign(views, job->local_size, job->local_rank, seen->count);
    free(views);
    own.is_callers = setup->is_guest && seen->has_current && seen->count > 0;
    bool may_share = is_chosen(setup->session->options->waived, FINDING_TOO_FEW_DEVICES);
    candidate_assign(&setup->choice, own,
                     own.is_callers ? seen->current : placement_device(own, may_share),
                     &setup->mine);
}

void setup_place(struct setup *setup)
{
    struct job *job = setup->session->job;
    const struct options *options = setup->session->options;
    struct facts *facts = &setup->mine;
    choose_backend(job, options->backend, &setup->choice);
    take_device(setup);
    setup_record_choice(setup);

    struct machine *machine = &facts->machine;
    setup_probe_node(setup);
    machine->local_size = job->local_size;
    for (int i = 0; i < collective_count; i++)
        machine->reaches_all_ranks |=
            is_chosen(options->collectives, i) && collectives[i]->kind == CALL_ALLTOALL;
    // A host program may mean to test only a part of its job.
    machine->slurm_job_nodes = setup->is_guest ? 0 : launch_number("SLURM_JOB_NUM_NODES");
    probe_locality(facts->device.bus_id, job->local_rank, machine);
    if (options->command == COMMAND_RUN && (job->node_count > 1 || options->loopback))
        setup->ports = probe_watch_ports(setup->choice.kind->library, machine);

    struct neighbour me = {facts->pid};
    PUT(me.bus_id, "%s", facts->device.bus_id);
    setup->probing.neighbours = job_share_in_node(job, &me, sizeof me);
    setup->probing.neighbour_count = job->local_size;
    setup->probing.may_use_device = setup->is_guest || setup->choice.survey.has_current;
    setup->probing.will_test = options->command == COMMAND_RUN;
}

void setup_open(struct setup *setup)
{
    struct backend *backend = setup->session->backend;
    struct facts *facts = &setup->mine;
    bool is_open = candidate_open(&setup->choice, backend, true, facts);
    if (backend->memory)
        backend->memory->is_guest = setup->is_guest;
    session_require(setup->session, is_open || facts->needs_device);
    if (!is_open)
        (void)backend_close(backend); // a device that has failed may not close cleanly
    probe_software(setup->choice.kind->library, is_open ? backend->transport->library : NULL,
                   facts);
    PUT(facts->pml, "%s", mpi_pml());
    if (setup->choice.kind->library == &plain_mpi && facts->pml[0])
        facts->shuns_rdma = strcmp(facts->pml, "ob1") == 0;
    setup_record_choice(setup);
}

struct doctor setup_doctor(const struct setup *setup, struct record *record)
{
    const struct backend_kind *kind = setup->choice.kind;
    return (struct doctor){setup->all, record, kind ? kind->vendor->rules : NULL,
                           kind ? kind->library : NULL};
}

static void gather_facts(struct setup *setup, enum check_stage stage)
{
    struct job *job = setup->session->job;
    size_t from = stage == CHECK_OPTIONS          ? 0
                  : stage == CHECK_BEFORE_OPENING ? offsetof(struct facts, needs_device)
                  : stage == CHECK_AFTER_OPENING  ? offsetof(struct facts, device)
                                                  : offsetof(struct facts, dropped_ports);
    size_t bytes = (from ? sizeof(struct facts) : offsetof(struct facts, needs_device)) - from;
    if (job_keeps_record(job) && !setup->all)
        setup->all = NEW_ARRAY(struct facts, job->size);
    char *parts = job_gather(job, (const char *)&setup->mine + from, bytes);
    for (int rank = 0; parts && rank < job->size; rank++)
        memcpy((char *)&setup->all[rank] + from, parts + (size_t)rank * bytes, bytes);
    free(parts);
}

bool setup_check(struct setup *setup, enum check_stage stage)
{
    struct session *session = setup->session;
    struct job *job = session->job;
    setup_probe_vendor(setup, stage, &setup->mine);
    if (stage == CHECK_AFTER_TESTS)
        probe_ports_again(&setup->ports, &setup->mine);
    gather_facts(setup, stage);

    double outcome[2] = {0};
    struct record *record = session_edit(session);
    if (record) {
        if (stage <= CHECK_AFTER_OPENING)
            rules_record_ranks(setup->all, job->size, record);
        record->nodes = job->node_count;
        for (int rank = 0; rank < job->size; rank++) {
            record->ranks[rank].node = job->node_of[rank];
            record->ranks[rank].local_rank = job->local_rank_of[rank];
        }
        struct doctor doctor = setup_doctor(setup, record);
        outcome[0] = !rules_check(&doctor, stage);
        outcome[1] = rules_most_sharers(&doctor);
        session_commit(session, false);
    }
    job_max(job, outcome, COUNT_OF(outcome));
    session->device_sharers = (int)outcome[1];
    return outcome[0] == 0;
}
