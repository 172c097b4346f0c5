// The rules on somebody else's job: each mistake gets its fix, and no sound script an alarm.
#include "synthetic_facts.h"

#include "doctor/worker.h"
#include "explain/fixes.h"

enum { RANKS = 8, ON_NODE = 4 };

static struct worker job[RANKS];
static struct record record;

#define EACH_WORKER for (struct worker *w = job; w < job + RANKS; w++)

static void take(struct worker *worker, int device)
{
    worker->facts.device = (struct device_identity){true, device};
    PUT(worker->facts.device.bus_id, "0000:%02x:00.0", device);
}

// Two nodes under torchrun, after set_device and init_process_group.
static int start(void **state)
{
    (void)state;
    for (int rank = 0; rank < RANKS; rank++) {
        job[rank] = (struct worker){
            .rank = rank,
            .size = RANKS,
            .awaits_peers = true,
            .torchrun = {rank, RANKS, rank % ON_NODE, ON_NODE, true},
            .group = GROUP_ON_DEVICES,
            .has_runtime = true,
            .uses_device = true,
            .view = 7,
            .facts = {.assignment.visible = ON_NODE,
                      .machine.node_devices = ON_NODE,
                      .software = {{"NCCL 2.28.9", "/lib/libnccl.so.2"}}},
        };
        PUT(job[rank].facts.host, "gpu%d", rank / ON_NODE);
        take(&job[rank], rank % ON_NODE);
    }
    return 0;
}

static int finish(void **state)
{
    (void)state;
    record_free(&record);
    record_init(&record);
    return 0;
}

static void judge(int first, int count)
{
    finish(NULL);
    record.terms = nvidia_rules.terms;
    EACH_WORKER
    {
        w->facts.needs_device = worker_need(w) != NEEDS_NO_DEVICE;
        w->facts.device.is_present &= w->facts.needs_device;
    }
    rules_check_workers((struct doctor){NULL, &record, &nvidia_rules, &nccl_library}, job + first,
                        count);
}

static void assert_clear(int first, int count)
{
    judge(first, count);
    if (record.finding_count > 0)
        fail_msg("%s", record.findings[0].message);
}

static void assert_finds(enum finding_id id, enum severity severity, int blamed, const char *words)
{
    assert_int_equal(record.finding_count, 1);
    const struct finding *finding = record.findings;
    assert_string_equal(finding_names[finding->id], finding_names[id]);
    assert_int_equal(finding->severity, severity);
    assert_int_equal(finding->rank_count, blamed);
    if (!strstr(finding->message, words) && !strstr(finding->remedy, words))
        fail_msg("no \"%s\" in: %s %s", words, finding->message, finding->remedy);
}

static void before_any_choice(int visible)
{
    EACH_WORKER
    {
        w->awaits_peers = w->uses_device = w->facts.device.is_present = false;
        w->group = GROUP_NONE;
        w->facts.assignment.visible = visible;
    }
}

static void test_sound_jobs_are_clear(void **state)
{
    assert_clear(0, RANKS);
    assert_non_null(strstr(record.set_up_summary, "8 ranks were compared; 8 with a device"));
    EACH_WORKER
    { // srun --gpus-per-task=1
        w->torchrun = (struct torchrun){0};
        w->facts.assignment.visible = 1;
        w->facts.device.index = 0;
        w->view = (uint64_t)w->rank + 1;
    }
    assert_clear(0, RANKS);
    EACH_WORKER w->view = 0; // and a ddpbench that cannot list them
    assert_clear(0, RANKS);
    start(state);
    EACH_WORKER
    { // on CPUs, though the node has a GPU
        w->group = GROUP_SHUNS_DEVICES;
        w->uses_device = false;
        w->facts.assignment.visible = 1;
    }
    assert_clear(0, RANKS);
}

static void test_ranks_on_one_device(void **state)
{
    (void)state;
    take(&job[5], 0);
    judge(0, RANKS);
    assert_finds(FINDING_DUPLICATE_DEVICE, SEVERITY_FAIL, 2, "rank 5 has it as its current device");
    EACH_WORKER w->group = GROUP_SHUNS_DEVICES;
    judge(0, RANKS);
    assert_finds(FINDING_DUPLICATE_DEVICE, SEVERITY_WARN, 2, FIX_SET_DEVICE);
    EACH_WORKER
    {
        w->group = GROUP_ON_DEVICES;
        w->uses_device = false;
        take(w, 0);
    }
    judge(0, RANKS);
    assert_finds(FINDING_DUPLICATE_DEVICE, SEVERITY_FAIL, RANKS, "a collective now would put");
    assert_null(strstr(record.findings->message, "taken"));
    assert_non_null(strstr(record.findings->remedy, "move ddpbench.doctor()"));
    EACH_WORKER w->group = GROUP_OPEN; // its tensors may all be on CPUs
    judge(0, RANKS);
    assert_finds(FINDING_DUPLICATE_DEVICE, SEVERITY_WARN, RANKS, FIX_SET_DEVICE);
    EACH_WORKER w->group = GROUP_ON_DEVICES;
    job[0].uses_device = true;
    judge(0, RANKS);
    assert_finds(FINDING_DUPLICATE_DEVICE, SEVERITY_FAIL, RANKS, "rank 1 has chosen no device yet");
}

static void test_a_model_that_was_moved_without_set_device(void **state)
{
    (void)state;
    EACH_WORKER w->left_default = w->torchrun.local_rank > 0;
    judge(0, RANKS);
    assert_finds(FINDING_DUPLICATE_DEVICE, SEVERITY_WARN, RANKS - 2, FIX_SET_DEVICE);
    EACH_WORKER w->group = GROUP_SHUNS_DEVICES;
    assert_clear(0, RANKS);
}

static void test_more_ranks_than_devices(void **state)
{
    (void)state;
    for (int rank = ON_NODE; rank < RANKS; rank++) {
        job[rank].facts.assignment.visible = 2;
        take(&job[rank], rank % 2);
    }
    judge(0, RANKS);
    assert_finds(FINDING_TOO_FEW_DEVICES, SEVERITY_FAIL, 2, "the scheduler or a container hides");
    assert_int_equal(record.findings->ranks[0], 6);
}

static void test_one_worker_foresees_a_shortage_only_where_it_is_sure(void **state)
{
    (void)state;
    before_any_choice(ON_NODE);
    assert_clear(5, 1);
    assert_non_null(strstr(record.set_up_summary, "checked by itself"));
    before_any_choice(1);
    judge(4, 1);
    assert_finds(FINDING_TOO_FEW_DEVICES, SEVERITY_WARN, 3, "matters only if"); // it may be on CPUs
    job[4].has_runtime = false;
    judge(4, 1);
    assert_finds(FINDING_TOO_FEW_DEVICES, SEVERITY_WARN, 3, FIX_HIDDEN_DEVICES);
    job[4].uses_device = true;
    judge(4, 1);
    assert_finds(FINDING_TOO_FEW_DEVICES, SEVERITY_FAIL, 3, "--nproc-per-node=1");
    assert_int_equal(record.findings->ranks[0], 5);
    job[5].torchrun.has_its_view = false; // each may have its own
    assert_clear(5, 1);
    job[5].facts.machine.node_devices = 3;
    judge(5, 1);
    assert_finds(FINDING_TOO_FEW_DEVICES, SEVERITY_WARN, 3, "The node has 3");
}

static void test_children(void **state)
{
    (void)state;
    before_any_choice(ON_NODE);
    PUT(job[0].inherited_runtime, "Synapse");
    judge(0, 1);
    assert_finds(FINDING_FORKED_RUNTIME, SEVERITY_FAIL, 1, FIX_SPAWN);
    job[0].loads_data = true;
    assert_clear(0, 1);

    job[1].mpi_parent = 100;
    job[1].launched_on_node = 1;
    assert_clear(1, 1);
    job[1].imports_mpi = true;
    judge(1, 1);
    assert_finds(FINDING_NESTED_LAUNCH, SEVERITY_FAIL, 0, FIX_ONE_LAUNCHER);
    job[1].imports_mpi = false;
    job[1].launched_on_node = 2;
    judge(1, 1);
    assert_finds(FINDING_NESTED_LAUNCH, SEVERITY_FAIL, 0, "process 100");
}

static void test_an_mpi_that_joined_nobody(void **state)
{
    (void)state;
    EACH_WORKER
    {
        w->mpi_size = 1;
        w->launched = RANKS;
    }
    assert_clear(0, RANKS);
    before_any_choice(ON_NODE);
    judge(0, 1);
    assert_finds(FINDING_LAUNCHER_MISMATCH, SEVERITY_FAIL, 0, FIX_MPIS_LAUNCHER);
}

static void test_libraries(void **state)
{
    PUT(job[2].forgotten_module, "/numpy/_core/_multiarray_umath.so");
    judge(0, RANKS);
    assert_finds(FINDING_NOT_THE_CLUSTER, SEVERITY_FAIL, 0, FIX_UNWRAP);
    start(state);
    EACH_WORKER PUT(w->facts.machine.preloaded, "/opt/libtrace.so");
    judge(0, RANKS);
    assert_finds(FINDING_PRELOAD, SEVERITY_WARN, 0, FIX_UNWRAP);
    start(state);
    PUT(job[3].facts.software[SOFTWARE_LIBRARY].version, "NCCL 2.19.3");
    judge(0, RANKS);
    assert_finds(FINDING_VERSION_MISMATCH, SEVERITY_FAIL, 1, "2.19.3 from /lib/libnccl.so.2");
    start(state);
    job[0].library_version = 22809;
    job[0].built_for = 22705;
    assert_clear(0, RANKS);
    job[0].built_for = 22902;
    judge(0, RANKS);
    assert_finds(FINDING_VERSION_MISMATCH, SEVERITY_WARN, 1, "and not 2.29.2");
}

static void test_what_was_not_checked_is_said_and_blames_nobody(void **state)
{
    (void)state;
    judge(0, RANKS - 3);
    assert_finds(FINDING_COVERAGE, SEVERITY_WARN, 0, "ranks 5-7");
    job[1].lacks_module = true;
    PUT(job[1].facts.obstacle.cause, "it was built without CUDA");
    judge(0, RANKS);
    assert_finds(FINDING_COVERAGE, SEVERITY_WARN, 0, "without CUDA");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
    record_init(&record);
    const struct CMUnitTest tests[] = {
        TEST(test_sound_jobs_are_clear),
        TEST(test_ranks_on_one_device),
        TEST(test_a_model_that_was_moved_without_set_device),
        TEST(test_more_ranks_than_devices),
        TEST(test_one_worker_foresees_a_shortage_only_where_it_is_sure),
        TEST(test_children),
        TEST(test_an_mpi_that_joined_nobody),
        TEST(test_libraries),
        TEST(test_what_was_not_checked_is_said_and_blames_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
