// The facts of a process that is not ddpbench's own. What only it can know comes in variables, from
// python/ddpbench/_process.py. The rest is found out here, in its child.
#include "setup/setup.h"

#include "base/lock.h"
#include "base/version.h"

#define GIVEN_NUMBER(name) launch_number("DDPBENCH_WORKER_" name)
#define READ_GIVEN(array, name) read_words(array, sizeof(array), "DDPBENCH_WORKER_" name)

static void read_words(char *words, size_t size, const char *variable)
{
    const char *value = getenv(variable);
    text_put(words, size, "%s", value ? value : "");
    text_make_printable(words);
}

// The back end of the runtime that it has loaded, or else the one that `auto` would take.
static void choose_backend(struct setup *setup, struct worker *worker)
{
    char told[NAME_BYTES];
    READ_GIVEN(told, "BACKEND");
    bool needs_device = worker_need(worker) != NEEDS_NO_DEVICE;
    int asked = setup->session->options->backend;
    struct candidate *choice = &setup->choice;
    for (const struct backend_kind *kind; (kind = backend_kind_at(worker->backend));
         worker->backend++) {
        bool is_named = strcmp(kind->name, told) == 0 || worker->backend == asked - 1;
        bool is_open = !told[0] && asked == BACKEND_AUTO && kind == kind->vendor->backends;
        if (kind->vendor->pci_id && !(needs_device && (is_named || is_open)))
            continue;
        *choice = (struct candidate){kind};
        if (kind->vendor->pci_id && GIVEN_NUMBER("STALLED") > 0) {
            PUT(choice->survey.obstacle.cause, "the driver does not answer");
            PUT(choice->survey.obstacle.remedy, "Look for its errors in dmesg on that node.");
            return;
        }
        candidate_survey(choice, kind);
        if (candidate_suits_node(choice) || worker->uses_device || GIVEN_NUMBER("VISIBLE") > 0) {
            worker->lacks_module = !choice->memory;
            return;
        }
    }
}

// The process's own word counts: it may have started its runtime in another environment.
static void find_device(const struct candidate *choice, struct worker *worker)
{
    const struct device_survey *survey = &choice->survey;
    struct facts *facts = &worker->facts;
    int visible = GIVEN_NUMBER("VISIBLE"), index = GIVEN_NUMBER("DEVICE"), position = NONE;
    char bus_id[NAME_BYTES];
    READ_GIVEN(bus_id, "BUS_ID");
    if (index == NONE && worker->group != GROUP_NONE)
        index = GIVEN_NUMBER("DEFAULT_DEVICE");
    for (int i = 0; i < survey->count; i++)
        if (bus_id[0] ? strcmp(survey->devices[i].bus_id, bus_id) == 0
                      : survey->devices[i].index == index)
            position = i;
    if (visible <= 0)
        visible = survey->count;
    candidate_assign(choice, (struct assignment){.visible = visible}, position, facts);
    if (visible == survey->count && (position != NONE || !bus_id[0]))
        worker->view = placement_view(survey);
    if (position == NONE && bus_id[0]) {
        facts->device = (struct device_identity){true, index, .uuid = "the device"};
        PUT(facts->device.bus_id, "%s", bus_id);
    }
    // Counting them is enough until the ranks compare their devices.
    if (facts->device.is_present || (worker->lacks_module && visible > 0 && index == NONE))
        facts->obstacle = (struct obstacle){0};
}

static void read_library(const struct library *library, struct worker *worker)
{
    struct software *software = &worker->facts.software[SOFTWARE_LIBRARY];
    int version = GIVEN_NUMBER("VERSION");
    if (version <= 0)
        return;
    char path[PATH_MAX];
    READ_GIVEN(path, "PATH");
    worker->library_version = version;
    worker->built_for = GIVEN_NUMBER("BUILT_FOR");
    PUT(software->version, "%s %d.%d.%d", library->name, version / 10000, version / 100 % 100,
        version % 100);
    software_set_path(software, path);
}

static void find_place(const struct launch_facts *launch, struct worker *worker)
{
    worker->awaits_peers = GIVEN_NUMBER("SIZE") > 0;
    worker->rank = worker->awaits_peers ? GIVEN_NUMBER("RANK") : launch->launch.rank;
    worker->size = worker->awaits_peers ? GIVEN_NUMBER("SIZE") : launch->launch.size;
    if (worker->rank < 0 || worker->rank >= worker->size || worker->size > MOST_WORKERS) {
        worker->rank = 0;
        worker->size = 1;
    }
    worker->torchrun = probe_torchrun(launch->launch);
    if (launch->launch.launcher != LAUNCHER_TORCHRUN)
        worker->launched = launch->launch.size;
    worker->launched_on_node =
        launch_number(launch->launch.launcher == LAUNCHER_HYDRA ? "MPI_LOCALNRANKS"
                                                                : "OMPI_COMM_WORLD_LOCAL_SIZE");
    // A forked child has its parent's MPI, and does not start another.
    worker->mpi_parent = GIVEN_NUMBER("FORKED") > 0 ? 0 : launch->mpi_parent;
    PUT(worker->mpi_parent_name, "%s", launch->mpi_parent_name);
}

void setup_probe_worker(struct setup *setup, const struct launch_facts *launch,
                        struct worker *worker)
{
    int group = GIVEN_NUMBER("GROUP");
    *worker = (struct worker){
        .version = DDPBENCH_VERSION,
        // With no script, it is the devices that are to be checked.
        .group = group == NONE ? GROUP_ON_DEVICES : (enum group_kind)group,
        .has_runtime = getenv("DDPBENCH_WORKER_BACKEND") != NULL,
        .uses_device = GIVEN_NUMBER("DEVICE") != NONE,
        .left_default = GIVEN_NUMBER("LEFT_DEFAULT") > 0,
        .loads_data = GIVEN_NUMBER("LOADS_DATA") > 0,
        .imports_mpi = GIVEN_NUMBER("IMPORTS_MPI") > 0,
        .mpi_size = GIVEN_NUMBER("MPI_SIZE"),
        .facts = setup->mine,
    };
    READ_GIVEN(worker->inherited_runtime, "INHERITED");
    READ_GIVEN(worker->forgotten_module, "FORGOTTEN");
    READ_GIVEN(worker->wrappers, "WRAPPERS");
    find_place(launch, worker);
    choose_backend(setup, worker);

    struct facts *facts = &worker->facts;
    setup_probe_node(setup);
    facts->machine = setup->mine.machine;
    READ_GIVEN(facts->second_copy, "COPIES");
    if (!setup->choice.kind->vendor->pci_id) {
        facts->machine.variables = (struct variables){.is_partial = true};
        return;
    }
    find_device(&setup->choice, worker);
    read_library(setup->choice.kind->library, worker);
    if (GIVEN_NUMBER("STALLED") <= 0)
        setup_probe_vendor(setup, CHECK_BEFORE_OPENING, facts);
}

void setup_check_workers(struct setup *setup, const struct worker *heard, int count)
{
    const struct worker *example = heard;
    while (!example->facts.needs_device && example < heard + count - 1)
        example++;
    setup->choice.kind = backend_kind_at(example->backend);
    setup_record_choice(setup);
    struct shared_record *shared = setup->session->shared;
    lock(&shared->lock);
    rules_check_workers(setup_doctor(setup, &shared->record), heard, count);
    unlock(&shared->lock);
}
