// A rank's surroundings on its node: shared and locked memory, CPUs, and the name.
#include "doctor/rules.h"

#include "base/hash.h"
#include "base/numbers.h"

#include <math.h>
#include <string.h>

static const uint64_t MPI_SHM_PER_RANK = 8 * MIB;
static const uint64_t AMPLE_BYTES = 1024 * MIB;

// Open MPI 4's mpirun overruns a buffer if a name has more than this before any digit or dot.
enum { LONGEST_SAFE_HOSTNAME = 56 };

static void small_shm(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    bool has_neighbours = machine->local_size > 1;
    uint64_t own = doctor->library->shm_per_rank;
    uint64_t needed =
        lesser_of(machine->local_size * greater_of(own, MPI_SHM_PER_RANK), AMPLE_BYTES);
    if (machine->shm == SHM_UNUSABLE && (own > 0 || has_neighbours))
        text_add(words, "it is missing or cannot be written");
    // MPI has taken its share by now, so a mount of just the right size is no longer all free.
    bool is_large = machine->shm_bytes >= needed;
    if (machine->shm != SHM_USABLE || !has_neighbours ||
        (is_large && machine->shm_free_bytes >= needed / 2))
        return;
    text_add(words, "it holds %s%s, and %d ranks may need %s",
             label_bytes(machine->shm_bytes).chars, is_large ? " but is nearly full" : "",
             machine->local_size, label_bytes(needed).chars);
}

static void low_memlock(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    if (doctor_spans_nodes(doctor) && active_ports(doctor, rank) > 0 &&
        machine->memlock == LIMIT_FINITE && machine->memlock_bytes < AMPLE_BYTES)
        text_add(words, "ulimit -l is %s", label_bytes(machine->memlock_bytes).chars);
}

// Over TCP each peer takes a socket. Trees reach those at a distance of a power of two, either way.
static void few_files(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    int ranks = doctor->record->rank_count, peers = ranks - machine->local_size;
    if (!machine->reaches_all_ranks)
        peers = (int)fmin(peers, 2 * ceil(log2(ranks)));
    if (active_ports(doctor, rank) == 0 && machine->file_limit > 0 &&
        machine->file_limit < machine->open_files + peers)
        text_add(words, "ulimit -n is %s, and %d peers need a socket each",
                 label_count(machine->file_limit).chars, peers);
}

static uint64_t mask_key(const struct doctor *doctor, int rank)
{
    uint64_t node = hash_number(0, (uint64_t)doctor->record->ranks[rank].node);
    return hash_number(node, doctor_machine(doctor, rank)->affinity.mask_hash) | 1;
}

// Only a binding is at fault, so the machine must have had more to give. The subject holds, for
// each rank, how many ranks have its mask.
static void bad_binding(const struct doctor *doctor, int rank, struct text *words)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    const struct affinity *affinity = &machine->affinity;
    int sharers = ((const int *)doctor->subject)[rank];
    bool has_device = doctor->facts[rank].device.is_present;
    if (affinity->cpus == 0)
        return;
    if (sharers > affinity->cpus && affinity->cpus < affinity->permitted_cpus &&
        affinity->cpus * machine->local_size < sharers * affinity->permitted_cpus)
        text_add(words, "%d ranks share %d CPU%s, of %d", sharers, affinity->cpus,
                 plural(affinity->cpus), affinity->permitted_cpus);
    else if (has_device && affinity->is_far)
        text_add(words, "bound away from the %s, which is on NUMA node %d with CPUs %s",
                 doctor->record->terms->device, machine->locality.numa_node, affinity->near);
    else if (has_device && affinity->is_one_core &&
             affinity->online_cpus >= 2 * affinity->cpus * machine->local_size)
        text_add(words, "pinned to one core, which the library's threads must share");
}

static void advise_on_binding(const struct doctor *doctor, int rank, struct text *remedy)
{
    const struct machine *machine = doctor_machine(doctor, rank);
    int share = machine->affinity.online_cpus / machine->local_size;
    text_add(remedy, "%d", share > 1 ? share : 1);
}

static const struct check CHECKS[] = {
    {FINDING_SMALL_SHM, SEVERITY_WARN, small_shm,
     "/dev/shm has too little room for the ranks of a node to talk through it.",
     "Docker: docker run --shm-size=1g. Kubernetes: mount an emptyDir with \"medium: Memory\" at "
     "/dev/shm. On a host: mount -o remount,size=8G /dev/shm"},
    {FINDING_MEMLOCK, SEVERITY_WARN, low_memlock,
     "The locked-memory limit is so low that RDMA may fail to register buffers.",
     "Slurm: srun --propagate=NONE, with LimitMEMLOCK=infinity for slurmd. Docker: --ulimit "
     "memlock=-1. Over ssh: \"* - memlock unlimited\" in /etc/security/limits.conf"},
    {FINDING_FILE_LIMIT, SEVERITY_WARN, few_files,
     "The limit on open files is too low for this job's TCP connections.", FILE_LIMIT_REMEDY},
    {FINDING_CPU_BINDING, SEVERITY_WARN, bad_binding, "The CPU binding will slow the ranks.",
     "Launch with mpirun --bind-to none, or srun --cpu-bind=none --cpus-per-task=",
     advise_on_binding},
};

void check_host(const struct doctor *doctor)
{
    int *sharers = NEW_ARRAY(int, doctor->record->rank_count);
    struct grouping masks = group_by_key(doctor, mask_key);
    for (int i = 0; i < masks.count; i++)
        for (int k = 0; k < masks.groups[i].count; k++)
            sharers[masks.groups[i].ranks[k]] = masks.groups[i].count;
    grouping_free(&masks);
    doctor_apply(ABOUT(doctor, sharers), CHECKS, COUNT_OF(CHECKS));
    free(sharers);
}

static SAY_FACT(say_hostname, host);

static void say_short_name(const struct doctor *doctor, int rank, struct text *words)
{
    const char *host = doctor->facts[rank].host;
    text_add(words, "%.*s", text_short_host_length(host), host);
}

static void say_host_id(const struct doctor *doctor, int rank, struct text *words)
{
    struct variable id =
        variables_find(&doctor_machine(doctor, rank)->variables, doctor->library->host_id_variable);
    if (id.name)
        text_add(words, "%s=%s", id.name, id.value);
}

enum { SAME_HOSTNAME = 1, SAME_SHORT_NAME = 2, SAME_HOST_ID = 4 };

static void mark_shared_names(const struct doctor *doctor, rank_words *name_of, int mark,
                              int *marks)
{
    struct grouping names = group_by_words(doctor, name_of);
    for (int i = 0; i < names.count; i++)
        for (int k = 0; names.groups[i].nodes > 1 && k < names.groups[i].count; k++)
            marks[names.groups[i].ranks[k]] |= mark;
    grouping_free(&names);
}

// The subject holds each rank's marks.
static void confusing_name(const struct doctor *doctor, int rank, struct text *words)
{
    int marks = ((const int *)doctor->subject)[rank];
    if (marks & SAME_HOST_ID) {
        say_host_id(doctor, rank, words);
        text_add(words, " on several nodes, which %s takes for one", doctor->library->name);
    } else if (marks & SAME_HOSTNAME) {
        text_add(words, "several nodes are called %s. mpirun takes them for one",
                 doctor->facts[rank].host);
        if (doctor->library->host_id_variable)
            text_add(words, ", and so does %s if their boot ids are equal too",
                     doctor->library->name);
    } else if (marks & SAME_SHORT_NAME) {
        text_add(words, "the names of several nodes begin with \"");
        say_short_name(doctor, rank, words);
        text_add(words, ".\". mpirun cuts them there and takes them for one");
    } else if (strcspn(doctor->facts[rank].host, ".0123456789") > LONGEST_SAFE_HOSTNAME &&
               open_mpi_major(doctor->record->mpi_library) == 4) {
        text_add(
            words,
            "the name has over %d characters before any digit, which can crash Open MPI 4's mpirun",
            LONGEST_SAFE_HOSTNAME);
    }
}

static void advise_on_host_id(const struct doctor *doctor, int rank, struct text *remedy)
{
    if (((const int *)doctor->subject)[rank] & SAME_HOST_ID)
        text_add(remedy, ". Do not export one %s to all.", doctor->library->host_id_variable);
}

void check_hostnames(const struct doctor *doctor)
{
    static const struct check CHECK = {
        FINDING_HOSTNAME,
        SEVERITY_WARN,
        confusing_name,
        "Host names will confuse other programs, though ddpbench's placement does not use them.",
        "Give each node a short name of its own (hostnamectl set-hostname NAME, or docker run "
        "--hostname NAME). For names that differ only after a dot: mpirun --mca "
        "orte_keep_fqdn_hostnames 1",
        advise_on_host_id};
    int *marks = NEW_ARRAY(int, doctor->record->rank_count);
    mark_shared_names(doctor, say_hostname, SAME_HOSTNAME, marks);
    mark_shared_names(doctor, say_short_name, SAME_SHORT_NAME, marks);
    mark_shared_names(doctor, say_host_id, SAME_HOST_ID, marks);
    doctor_apply(ABOUT(doctor, marks), &CHECK, 1);
    free(marks);
}
