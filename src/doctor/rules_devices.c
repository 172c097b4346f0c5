// Whether every rank has a device of its own, and whether the job covers what it was given.
#include "doctor/rules.h"

#include "base/hash.h"

#include <string.h>

static SAY_FACT(say_obstacle, obstacle.cause);
static SAY_FACT(say_remedy, obstacle.remedy);

static void add_remedy(const struct doctor *doctor, int rank, struct text *text)
{
    const char *remedy = doctor->facts[rank].obstacle.remedy;
    if (*remedy)
        text_add(text, "%s%s ", remedy, remedy[strlen(remedy) - 1] == '.' ? "" : ".");
}

static void report_obstacle(const struct doctor *doctor, const struct grouping *causes)
{
    struct new_finding finding = finding_start(FINDING_NO_DEVICE, NONE);
    for (int i = 0; i < causes->count; i++)
        blame_group(&finding, &causes->groups[i]);
    text_add(&finding.message, "No device can be used on ");
    record_name_blamed(doctor->record, &finding.message, &finding);
    if (causes->count == 1) {
        text_add(&finding.message, ": %s.",
                 doctor->facts[causes->groups[0].ranks[0]].obstacle.cause);
        add_remedy(doctor, causes->groups[0].ranks[0], &finding.remedy);
    } else {
        text_add(&finding.message, ".");
        grouping_tell(doctor, causes, say_obstacle, &finding.message);
        struct grouping remedies = group_by_words(doctor, say_remedy);
        for (int i = 0; i < remedies.count && i < MOST_TOLD; i++)
            add_remedy(doctor, remedies.groups[i].ranks[0], &finding.remedy);
        grouping_free(&remedies);
    }
    text_add(&finding.remedy, "To test MPI on host memory instead, use --backend mpi.");
    record_add_finding(doctor->record, &finding);
}

// A cause may quote what each rank has for itself, such as its device's name, so many are folded.
bool check_obstacles(const struct doctor *doctor)
{
    struct grouping all = group_by_words(doctor, say_obstacle);
    int at_once = all.count > MOST_TOLD ? all.count : 1;
    for (int i = 0; i < all.count; i += at_once)
        report_obstacle(doctor, &(struct grouping){.groups = &all.groups[i], .count = at_once});
    bool is_clear = all.count == 0;
    grouping_free(&all);
    return is_clear;
}

static bool has_no_device_left(const struct facts *facts)
{
    return facts->needs_device && !facts->assignment.is_callers && facts->assignment.visible > 0 &&
           facts->assignment.turn >= facts->assignment.visible;
}

static uint64_t shortage_key(const struct doctor *doctor, int rank)
{
    const struct facts *facts = &doctor->facts[rank];
    return has_no_device_left(facts)
               ? (uint64_t)facts->assignment.sharers << 32 | (uint32_t)facts->assignment.visible
               : 0;
}

// The one device that a rank without one can see: a rank of its node has taken it.
static void name_contested_device(const struct doctor *doctor, int unplaced, struct text *message)
{
    for (int rank = 0; rank < unplaced; rank++) {
        const struct facts *sharer = &doctor->facts[rank];
        if (record_same_node(doctor->record, rank, unplaced) && sharer->device.is_present &&
            strcmp(sharer->visibility, doctor->facts[unplaced].visibility) == 0) {
            text_add(message, ", %s, which rank %d takes", sharer->device.uuid, rank);
            return;
        }
    }
}

static void advise_on_shortage(const struct doctor *doctor, int rank, struct new_finding *finding)
{
    const struct facts *example = &doctor->facts[rank];
    struct text *remedy = &finding->remedy;
    const char *word = doctor->record->terms->device;
    int visible = example->assignment.visible, nodes = doctor->record->nodes;
    if (example->visibility[0])
        text_add(remedy,
                 "If the node has more %ss, let the ranks see them: unset that variable, or in "
                 "Slurm use %s. Otherwise start ",
                 word, doctor->vendor->slurm_request);
    else
        text_add(remedy, "Start ");
    text_add(remedy, "one rank per %s: ", word);
    if (nodes > 1)
        text_add(remedy, "mpirun -np %d --map-by ppr:%d:node", visible * nodes, visible);
    else
        text_add(remedy, "ddpbench -g %d, mpirun -np %d", visible, visible);
    text_add(remedy, " ddpbench, or srun --ntasks-per-node=%d ddpbench", visible);
    if (nodes == 1)
        text_add(remedy,
                 ". If you meant to use several hosts, all ranks landed on the first: add --map-by "
                 "ppr:%d:node",
                 visible);
}

static bool check_enough_devices(const struct doctor *doctor, const struct placement_words *words)
{
    struct grouping all = group_by_key(doctor, shortage_key);
    for (int i = 0; i < all.count; i++) {
        const struct facts *example = &doctor->facts[all.groups[i].ranks[0]];
        int visible = example->assignment.visible;
        struct new_finding finding = finding_start(FINDING_TOO_FEW_DEVICES, NONE);
        blame_group(&finding, &all.groups[i]);
        text_add(&finding.message, "%d ranks of a node see the same %d %s%s",
                 example->assignment.sharers, visible, doctor->record->terms->device,
                 plural(visible));
        if (example->visibility[0])
            text_add(&finding.message, " (%s)", example->visibility);
        if (visible == 1 && all.groups[i].nodes == 1)
            name_contested_device(doctor, all.groups[i].ranks[0], &finding.message);
        text_add(&finding.message, ". That leaves none for ");
        record_name_blamed(doctor->record, &finding.message, &finding);
        text_add(&finding.message, ".");
        words->advise_on_shortage(doctor, all.groups[i].ranks[0], &finding);
        record_add_finding(doctor->record, &finding);
    }
    bool can_run = all.count == 0 || record_waives(doctor->record, FINDING_TOO_FEW_DEVICES);
    grouping_free(&all);
    return can_run;
}

// By bus id, which the slices of a MIG device share, and which is what NCCL compares.
static uint64_t device_key(const struct doctor *doctor, int rank)
{
    const struct device_identity *device = &doctor->facts[rank].device;
    uint64_t node = hash_number(0, (uint64_t)doctor->record->ranks[rank].node);
    return device->is_present ? hash_string(node, device->bus_id) | 1 : 0;
}

// Sharing that follows from a shortage has been reported as that. MPI has no quarrel with slices.
static uint64_t assigned_device_key(const struct doctor *doctor, int rank)
{
    const struct facts *facts = &doctor->facts[rank];
    uint64_t key = has_no_device_left(facts) ? 0 : device_key(doctor, rank);
    return key && doctor->library == &plain_mpi ? hash_string(key, facts->device.uuid) | 1 : key;
}

void describe_clash(const struct doctor *doctor, const struct group *group, rank_words *say_choice,
                    struct text *message)
{
    enum { MOST_QUOTED = 4 };
    const struct facts *first = &doctor->facts[group->ranks[0]];
    const struct library *library = doctor->library;
    text_add(message, "One %s, %s at %s, ", doctor->record->terms->device, first->device.uuid,
             first->device.bus_id);
    if (library->slices &&
        strcmp(first->device.uuid, doctor->facts[group->ranks[1]].device.uuid) != 0)
        text_add(message, "is cut into %s, which %s cannot use, for ", library->slices,
                 library->name);
    else
        text_add(message, "is taken by ");
    record_name_ranks(doctor->record, message, group->ranks, group->count);
    for (int i = 0; i < group->count && i < MOST_QUOTED; i++) {
        const struct facts *facts = &doctor->facts[group->ranks[i]];
        text_add(message, "%s rank %d has ", i ? ";" : ":", group->ranks[i]);
        if (say_choice)
            say_choice(doctor, group->ranks[i], message);
        text_add(message, "%s",
                 facts->assignment.is_callers ? "it as the calling program's current device"
                 : facts->visibility[0]       ? facts->visibility
                                              : "every device visible");
    }
    text_add(message, ".");
}

static void report_clash(const struct doctor *doctor, const struct group *group,
                         struct new_finding *finding)
{
    const char *word = doctor->record->terms->device;
    describe_clash(doctor, group, NULL, &finding->message);
    text_add(&finding->remedy,
             "Let all the ranks of a node see the same %ss (srun %s), or give each rank a whole %s "
             "of its own.",
             word, doctor->vendor->slurm_request, word);
}

const struct placement_words own_placement_words = {advise_on_shortage, report_clash};

static bool check_distinct_devices(const struct doctor *doctor, const struct placement_words *words)
{
    struct grouping all = group_by_key(doctor, assigned_device_key);
    struct new_finding finding = finding_start(FINDING_DUPLICATE_DEVICE, NONE);
    int clashes = 0;
    for (int i = 0; i < all.count; i++) {
        if (all.groups[i].count == 1)
            continue;
        if (clashes++ == 0)
            words->report_clash(doctor, &all.groups[i], &finding);
        blame_group(&finding, &all.groups[i]);
    }
    if (clashes > 1) {
        text_add(&finding.message, " In all, %d %ss are shared, by ", clashes,
                 doctor->record->terms->device);
        record_name_blamed(doctor->record, &finding.message, &finding);
        text_add(&finding.message, ".");
    }
    if (clashes > 0)
        record_add_finding(doctor->record, &finding);
    grouping_free(&all);
    return clashes == 0 || record_waives(doctor->record, FINDING_DUPLICATE_DEVICE);
}

bool check_placement(const struct doctor *doctor, const struct placement_words *words)
{
    bool has_enough = check_enough_devices(doctor, words);
    return check_distinct_devices(doctor, words) && has_enough;
}

void check_coverage(const struct doctor *doctor)
{
    struct record *record = doctor->record;
    int allocated = doctor_machine(doctor, 0)->slurm_job_nodes;
    bool misses_nodes = allocated > record->nodes;
    if (doctor->is_alone || (record->rank_count > 1 && !misses_nodes))
        return;
    struct new_finding finding = finding_start_warning(FINDING_COVERAGE);
    if (record->rank_count == 1)
        text_add(&finding.message, "There is only one rank, so no communication was tested.%s",
                 misses_nodes ? " " : "");
    if (misses_nodes) {
        text_add(&finding.message,
                 "The Slurm job has %d nodes, and the ranks are on %d: the other %d went untested.",
                 allocated, record->nodes, allocated - record->nodes);
        text_add(&finding.remedy, "Start ranks on every node: srun --mpi=%s -N%d ddpbench",
                 srun_mpi_type(record->mpi_library), allocated);
    } else {
        text_add(&finding.remedy,
                 "Start one rank per device with a launcher: mpirun -np N ddpbench, "
                 "or srun --mpi=%s ddpbench",
                 srun_mpi_type(record->mpi_library));
    }
    record_add_finding(record, &finding);
}

int rules_most_sharers(const struct doctor *doctor)
{
    struct grouping all = group_by_key(doctor, device_key);
    int most = all.count > 0 ? all.groups[all.count - 1].count : 1;
    grouping_free(&all);
    return most;
}

uint64_t placement_view(const struct device_survey *survey)
{
    uint64_t view = 0;
    for (int i = 0; i < survey->count; i++)
        view = hash_string(view, survey->devices[i].uuid);
    return view;
}

struct assignment placement_assign(const uint64_t *views, int local_size, int local_rank,
                                   int visible)
{
    struct assignment assignment = {.visible = visible};
    for (int other = 0; other < local_size; other++) {
        assignment.sharers += views[other] == views[local_rank];
        assignment.turn += views[other] == views[local_rank] && other < local_rank;
    }
    return assignment;
}

int placement_device(struct assignment assignment, bool may_share)
{
    if (assignment.turn < assignment.visible)
        return assignment.turn;
    return may_share && assignment.visible > 0 ? assignment.turn % assignment.visible : NONE;
}
