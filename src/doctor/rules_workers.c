#include "doctor/worker.h"

#include "base/hash.h"
#include "explain/fixes.h"

// With a view of its own, the others may each have theirs, if the node has enough for that.
bool worker_foresees_shortage(const struct worker *worker)
{
    int visible = worker->facts.assignment.visible, ranks = worker->torchrun.local_size;
    int installed = worker->facts.machine.node_devices;
    return worker->facts.needs_device && visible > 0 && visible < ranks &&
           (worker->torchrun.has_its_view || (installed >= visible && installed < ranks));
}

// The doctor's subject.
struct workers {
    const struct worker *asker;
    const struct worker **by_rank; // NULL for one that was not heard from
};

static const struct workers *workers_of(const struct doctor *doctor)
{
    return doctor->subject;
}

static bool was_heard(const struct doctor *doctor, int rank)
{
    return workers_of(doctor)->by_rank[rank] != NULL;
}

// A neighbour that is only presumed is taken to be like the one that asks.
static bool needs_device(const struct doctor *doctor, int rank)
{
    const struct workers *workers = workers_of(doctor);
    return worker_need(was_heard(doctor, rank) ? workers->by_rank[rank] : workers->asker) ==
           NEEDS_DEVICE;
}

// Of a rank that was not heard from, nothing is known.
static const struct worker *worker_of(const struct doctor *doctor, int rank)
{
    static const struct worker UNKNOWN;
    return was_heard(doctor, rank) ? workers_of(doctor)->by_rank[rank] : &UNKNOWN;
}

static void forked(const struct doctor *doctor, int rank, struct text *words)
{
    const struct worker *worker = worker_of(doctor, rank);
    if (!worker->loads_data)
        text_add(words, "%s", worker->inherited_runtime);
}

// One rank on each node may well start the workers, as long as they leave MPI alone.
static void nested(const struct doctor *doctor, int rank, struct text *words)
{
    const struct worker *worker = worker_of(doctor, rank);
    if (worker->mpi_parent == 0 || worker->loads_data ||
        (!worker->imports_mpi && worker->launched_on_node < 2))
        return;
    text_add(words, "process %d (%s) has started MPI, and its child %s", worker->mpi_parent,
             worker->mpi_parent_name,
             worker->imports_mpi ? "imports mpi4py too" : "would start it again with mpi4py");
}

// A script that has a process group may have imported mpi4py by the way.
static void lone_in_mpi(const struct doctor *doctor, int rank, struct text *words)
{
    const struct worker *worker = worker_of(doctor, rank);
    if (worker->mpi_size == 1 && worker->launched > 1 && !worker->awaits_peers)
        text_add(words, "%d were started, and MPI.COMM_WORLD has 1", worker->launched);
}

static void left_on_default_device(const struct doctor *doctor, int rank, struct text *words)
{
    const struct worker *worker = worker_of(doctor, rank);
    if (worker->left_default && worker->size > 1 && worker_need(worker) == NEEDS_DEVICE)
        text_add(words, "no tensor is on the current device");
}

static void forgotten(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", worker_of(doctor, rank)->forgotten_module);
}

static void wrapped(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, "%s", worker_of(doctor, rank)->wrappers);
}

static void older_library(const struct doctor *doctor, int rank, struct text *words)
{
    const struct worker *worker = worker_of(doctor, rank);
    int wanted = worker->built_for;
    if (worker->library_version == 0 || worker->library_version / 100 >= wanted / 100)
        return;
    say_version_and_path(ABOUT(doctor, &(enum software_kind){SOFTWARE_LIBRARY}), rank, words);
    text_add(words, ", and not %d.%d.%d", wanted / 10000, wanted / 100 % 100, wanted % 100);
}

static void obstacle(const struct doctor *doctor, int rank, struct text *words)
{
    if (!worker_of(doctor, rank)->lacks_module)
        text_add(words, "%s", doctor->facts[rank].obstacle.cause);
}

static void missing_module(const struct doctor *doctor, int rank, struct text *words)
{
    if (worker_of(doctor, rank)->lacks_module)
        text_add(words, "%s", doctor->facts[rank].obstacle.cause);
}

static void advise_on_obstacle(const struct doctor *doctor, int rank, struct text *remedy)
{
    text_add(remedy, "%s", doctor->facts[rank].obstacle.remedy);
}

static const struct check CHECKS[] = {
    {FINDING_FORKED_RUNTIME, SEVERITY_FAIL, forked,
     "Workers were forked from a process that had already loaded the device runtime.", FIX_SPAWN},
    {FINDING_NESTED_LAUNCH, SEVERITY_FAIL, nested,
     "A rank of an MPI job has started workers, and MPI cannot be started twice for one rank.",
     FIX_ONE_LAUNCHER, .blames = BLAME_NOBODY},
    {FINDING_LAUNCHER_MISMATCH, SEVERITY_FAIL, lone_in_mpi,
     "The launcher does not suit mpi4py's MPI, so each process is a job of its own.",
     FIX_MPIS_LAUNCHER, .blames = BLAME_NOBODY},
    {FINDING_NOT_THE_CLUSTER, SEVERITY_FAIL, forgotten,
     "It is not the cluster: something has loaded a library and then taken it out of sys.modules, "
     "so importing it would initialise it twice.",
     FIX_UNWRAP, .blames = BLAME_NOBODY},
    {FINDING_DUPLICATE_DEVICE, SEVERITY_WARN, left_on_default_device,
     "Ranks have tensors on their own GPU, but GPU 0 is still their current device. Calls such as "
     "all_gather_object and .cuda() would go there, and NCCL would then find a duplicate GPU.",
     FIX_SET_DEVICE},
    {FINDING_PRELOAD, SEVERITY_WARN, wrapped,
     "A tracer or a wrapper runs the script, and can load libraries before it does.", FIX_UNWRAP,
     .blames = BLAME_NOBODY},
    {FINDING_VERSION_MISMATCH, SEVERITY_WARN, older_library,
     "PyTorch has loaded an older library than it was built for.", FIX_ONE_NCCL},
    // The script may mean to do without, and will say so at once if it does not.
    {FINDING_NO_DEVICE, SEVERITY_WARN, obstacle, "No device can be used.", "", advise_on_obstacle},
    {FINDING_COVERAGE, SEVERITY_WARN, missing_module, "The devices were not checked.", "",
     advise_on_obstacle, BLAME_NOBODY},
};

static void advise_on_shortage(const struct doctor *doctor, int rank, struct new_finding *finding)
{
    const struct facts *example = &doctor->facts[rank];
    int visible = example->assignment.visible, installed = example->machine.node_devices;
    if (installed > visible)
        text_add(&finding->message, " The node has %d, and %s hides the rest.", installed,
                 example->visibility[0] ? "that variable" : "the scheduler or a container");
    if (!needs_device(doctor, rank))
        text_add(&finding->message, " That matters only if each rank is to have one.");
    fix_process_count(&finding->remedy, visible);
    text_add(&finding->remedy,
             "%s For other launchers: mpirun --map-by ppr:%d:node, srun --ntasks-per-node=%d, or "
             "mp.spawn with nprocs=%d.",
             FIX_HIDDEN_DEVICES, visible, visible, visible);
}

static void say_choice(const struct doctor *doctor, int rank, struct text *words)
{
    text_add(words, worker_of(doctor, rank)->uses_device ? "it as its current device, with "
                                                         : "chosen no device yet, with ");
}

static void report_clash(const struct doctor *doctor, const struct group *group,
                         struct new_finding *finding)
{
    text_add(&finding->remedy,
             "%s If the script chooses its device later, move ddpbench.doctor() to after that.",
             FIX_SET_DEVICE);
    for (int i = 0; i < group->count; i++) {
        if (worker_of(doctor, group->ranks[i])->uses_device) {
            describe_clash(doctor, group, say_choice, &finding->message);
            return;
        }
    }
    text_add(&finding->message, "No %s has been chosen by ", doctor->record->terms->device);
    record_name_ranks(doctor->record, &finding->message, group->ranks, group->count);
    text_add(&finding->message, ", so a collective now would put them all on the first, at %s.",
             doctor->facts[group->ranks[0]].device.bus_id);
}

// The sharing of devices fails only a job whose ranks are all known to need one.
static void check_devices(const struct doctor *doctor)
{
    struct record *record = doctor->record;
    int first = record->finding_count;
    check_placement(doctor, &(struct placement_words){advise_on_shortage, report_clash});
    for (int i = first; i < record->finding_count && !record->strict; i++) {
        struct finding *finding = &record->findings[i];
        for (int k = 0; k < finding->rank_count && finding->severity == SEVERITY_FAIL; k++)
            if (!needs_device(doctor, finding->ranks[k]))
                finding->severity = SEVERITY_WARN;
    }
}

static uint64_t node_key(const struct doctor *doctor, int rank)
{
    const struct facts *facts = &doctor->facts[rank];
    return facts->host[0] ? hash_string(hash_string(0, facts->host), facts->machine.boot_id) | 1
                          : 0;
}

// Neighbours that are only presumed all see the same.
static uint64_t view_key(const struct doctor *doctor, int rank)
{
    const struct worker *asker = workers_of(doctor)->asker, *worker = worker_of(doctor, rank);
    uint64_t view = !asker->awaits_peers ? 1
                    : worker->view       ? worker->view
                                         : worker->torchrun.has_its_view;
    return doctor->facts[rank].needs_device && view ? hash_number(node_key(doctor, rank), view) | 1
                                                    : 0;
}

static void place(const struct doctor *doctor, struct facts *all)
{
    struct record *record = doctor->record;
    for (int rank = 0; rank < record->rank_count; rank++)
        record->ranks[rank].node = 0;
    struct grouping nodes = group_by_key(doctor, node_key);
    record->nodes = nodes.count;
    for (int node = 0; node < nodes.count; node++) {
        for (int k = 0; k < nodes.groups[node].count; k++) {
            int rank = nodes.groups[node].ranks[k],
                said = worker_of(doctor, rank)->torchrun.local_size;
            record->ranks[rank].node = node;
            record->ranks[rank].local_rank = k;
            all[rank].machine.local_size = said ? said : nodes.groups[node].count;
        }
    }
    grouping_free(&nodes);
    struct grouping views = group_by_key(doctor, view_key);
    for (const struct group *group = views.groups; group < END_OF(views.groups, views.count);
         group++) {
        for (int k = 0; k < group->count; k++) {
            all[group->ranks[k]].assignment.turn = k;
            all[group->ranks[k]].assignment.sharers = group->count;
        }
    }
    grouping_free(&views);
}

// torchrun numbers the workers of a node in a row.
static void presume_neighbours(const struct worker *asker, struct facts *all)
{
    int first = asker->rank - asker->torchrun.local_rank, end = first + asker->torchrun.local_size;
    if (first < 0 || end > asker->size)
        return;
    for (struct facts *facts = all + first; facts < all + end; facts++) {
        PUT(facts->host, "%s", asker->facts.host);
        PUT(facts->machine.boot_id, "%s", asker->facts.machine.boot_id);
        PUT(facts->visibility, "%s", asker->facts.visibility);
        facts->machine.node_devices = asker->facts.machine.node_devices;
        facts->assignment = asker->facts.assignment;
        facts->needs_device = true;
    }
}

static void silent(const struct doctor *doctor, int rank, struct text *words)
{
    if (!was_heard(doctor, rank))
        text_add(words, "no answer in time");
}

static void summarise(const struct doctor *doctor, const struct worker *asker, int count)
{
    struct text line = {0};
    int devices = 0;
    for (int rank = 0; rank < asker->size; rank++)
        devices += doctor->facts[rank].device.is_present;
    if (count > 1)
        text_add(&line, "%d ranks were compared", count);
    else
        text_add(&line, "this process was checked by itself%s",
                 asker->size > 1 && !asker->awaits_peers
                     ? ", since neither torch.distributed nor MPI joins it to the others"
                     : "");
    text_add(&line, "; %d with a device", devices);
    const struct software *library = &asker->facts.software[SOFTWARE_LIBRARY];
    if (library->version[0])
        text_add(&line, "; %s from %s", library->version, library->path);
    PUT(doctor->record->set_up_summary, "%s", line.chars);
    text_free(&line);
}

void rules_check_workers(struct doctor doctor, const struct worker *heard, int count)
{
    static const struct check SILENCE = {
        FINDING_COVERAGE,
        SEVERITY_WARN,
        silent,
        "Not all ranks were compared.",
        "Call ddpbench.doctor() on every rank at the same point, with one version of ddpbench. If "
        "some are only slow, give it a longer timeout.",
        .blames = BLAME_NOBODY};
    const struct worker *asker = heard;
    const struct worker **workers = NEW_ARRAY(const struct worker *, asker->size);
    struct facts *all = NEW_ARRAY(struct facts, asker->size);
    for (int rank = 0; rank < asker->size; rank++)
        all[rank].machine.variables.is_partial = true;
    for (const struct worker *worker = heard; worker < END_OF(heard, count); worker++) {
        workers[worker->rank] = worker;
        all[worker->rank] = worker->facts;
    }
    if (!asker->awaits_peers && worker_foresees_shortage(asker))
        presume_neighbours(asker, all);
    doctor.facts = all;
    doctor.subject = &(struct workers){asker, workers};
    rules_record_ranks(all, asker->size, doctor.record);
    place(&doctor, all);

    doctor_apply(&doctor, CHECKS, COUNT_OF(CHECKS));
    check_devices(&doctor);
    check_versions(&doctor);
    check_preloads(&doctor, FIX_UNWRAP);
    check_host(&doctor);
    check_variables(&doctor);
    if (asker->awaits_peers)
        doctor_apply(&doctor, &SILENCE, 1);
    summarise(&doctor, asker, count);
    doctor.record->set_up = true;
    free((void *)workers);
    free(all);
}
