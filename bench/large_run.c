// What the reporter does in a default run on a cluster that does not exist: the set-up rules, the
// links scan, the results, the verdict and every report. One node is slow, so that there is a
// retest and a culprit. The argument is the number of nodes, of 8 GPUs each. With --json after it,
// that report goes to standard output, and nothing is measured.
#include "../tests/unit/fabric_model.h"
#include "base/alloc.h"
#include "base/hash.h"
#include "doctor/rules.h"
#include "record/json.h"
#include "record/record.h"
#include "report/files.h"
#include "report/text/text.h"
#include "vendor/nvidia/rules/rules.h"

#include <stdlib.h>
#include <sys/resource.h>

enum { GPUS = 8, SLOW_NODE_NUMBER = 5, SPANS_PER_RANK = 16 };
static const int64_t LARGEST_BYTES = INT64_C(8) << 30;

// From 1 to 1.03.
static double jitter(void)
{
    static uint64_t draws;
    return 1 + 0.03 * (double)(hash_number(hash_number(0, ++draws), 1) >> 11) / 0x1p53;
}

static void describe_rank(struct facts *facts, int rank)
{
    int node = rank / GPUS, local = rank % GPUS;
    *facts = (struct facts){
        .needs_device = true,
        .assignment = {GPUS, local, GPUS},
        .device = {true, local, .name = "made-up GPU"},
        .machine = {.network_stack = (uint64_t)node + 1, .local_size = GPUS, .node_devices = GPUS},
        .software = {[SOFTWARE_LIBRARY] = {"NCCL 2.28.9", "/usr/lib/libnccl.so.2"}},
    };
    gpu_facts(facts)->health =
        (struct health){.is_read = true, .lanes = 16, .most_lanes = 16, .nvlinks = 18};
    gpu_facts(facts)->health_after = gpu_facts(facts)->health;
    PUT(facts->host, "gpu%04d", node);
    PUT(facts->device.uuid, "GPU-%036d", rank);
    PUT(facts->device.bus_id, "0000:%02x:00.0", local);
    struct machine *machine = &facts->machine;
    machine->knows_ports = machine->knows_library_interface = true;
    for (; machine->port_count < GPUS; machine->port_count++) {
        struct port *port = &machine->ports[machine->port_count];
        *port = (struct port){.is_active = true, .is_wanted = true, .gbit_s = 400};
        PUT(port->name, "mlx5_%d:1", machine->port_count);
    }
    struct interface *interface = &machine->interfaces[machine->interface_count++];
    *interface = (struct interface){"ib0", .is_running = true, .is_for_library = true};
    PUT(interface->address, "10.0.%d.%d", node / 256, node % 256);
}

static bool examine(const struct facts *facts, int size, struct record *record)
{
    rules_record_ranks(facts, size, record);
    record->nodes = size / GPUS;
    for (int rank = 0; rank < size; rank++) {
        record->ranks[rank].node = rank / GPUS;
        record->ranks[rank].local_rank = rank % GPUS;
    }
    struct doctor doctor = {facts, record, &nvidia_rules, &nccl_library};
    bool can_run = true;
    for (enum check_stage stage = 0; can_run && stage <= CHECK_AFTER_TESTS; stage++)
        can_run = rules_check(&doctor, stage);
    record->set_up = can_run;
    return record->set_up;
}

// Returns its rounds, retests included.
static int test_links(struct record *record)
{
    struct world world = {*record, .jitter = 0.03, .across = 1};
    plant(&world, SLOW_NODE, SLOW_NODE_NUMBER * GPUS, NONE, 0.5);
    bool has_run = run_cycle(&world);
    *record = world.record;
    return has_run ? world.rounds : 0;
}

static void add_row(struct record *record, struct result_key key)
{
    struct result row = result_blank(&key);
    row.iterations = row.verified_iterations = 20;
    row.wrong = 0;
    double time_us = 30 + (double)key.bytes / 1e5;
    for (int rank = 0; key.test != TEST_CORRECTNESS && rank < record->rank_count; rank++)
        *APPEND(row.per_rank, row.rank_count) = (struct rank_figures){rank, time_us * jitter(), 0};
    record_merge_result(record, &row, 2);
}

static void add_results(struct record *record)
{
    for (int choice = 0; choice < DTYPE_COUNT * OP_COUNT * 2; choice++)
        add_row(record, (struct result_key){TEST_CORRECTNESS, "allreduce", choice / 2 / OP_COUNT,
                                            choice / 2 % OP_COUNT, choice % 2, NONE, NONE});
    add_row(record, (struct result_key){TEST_BARRIER, "barrier", NONE, NONE, false, NONE, NONE});
    for (int64_t bytes = 8; bytes <= LARGEST_BYTES; bytes *= 2)
        add_row(record, (struct result_key){TEST_BANDWIDTH, "allreduce", DTYPE_FLOAT32, OP_SUM,
                                            false, NONE, NONE, bytes, bytes / 4});
    for (int i = 0; i < SPANS_PER_RANK * record->rank_count; i++) {
        int phase = i / record->rank_count;
        *APPEND(record->timeline, record->span_count) =
            (struct span){i % record->rank_count, "a phase", 1e6 * phase, 9e5 * jitter()};
    }
    for (int test = TEST_LINKS; test <= TEST_BANDWIDTH; test++)
        record->tests[test] = TEST_FINISHED;
    record->cycles = 1;
    record->finished = true;
}

// Returns the size of the JSON report, or NONE on failure.
static int64_t render_all(const struct record *record)
{
    static bool (*const RENDERERS[])(const struct record *, FILE *) = {
        render_csv,   render_junit, render_prometheus, render_html,
        render_trace, render_drain, record_write_json};
    struct text_view view = {0};
    struct text text = {0};
    render_text_progress(&view, record, &text);
    render_text_end(&view, record, &text);
    text_free(&text);
    int64_t bytes = 0;
    for (size_t i = 0; bytes != NONE && i < COUNT_OF(RENDERERS); i++) {
        FILE *out = tmpfile();
        bytes = out && RENDERERS[i](record, out) ? ftell(out) : NONE;
        if (out && fclose(out) != 0)
            bytes = NONE;
    }
    return bytes;
}

static bool names_the_slow_node(const struct record *record)
{
    const struct finding *finding = record->findings;
    return record->finding_count == 1 && finding->id == FINDING_SLOW_NODE &&
           finding->rank_count == GPUS && finding->ranks[0] == SLOW_NODE_NUMBER * GPUS;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static bool measure(const struct record *record, int all_rounds)
{
    int64_t json_bytes = render_all(record);
    struct rusage usage;
    return json_bytes != NONE && getrusage(RUSAGE_SELF, &usage) == 0 &&
           printf("cpu_s %.3f\nmemory_mib %.1f\njson_mib %.1f\nsurvey_rounds %d\nall_rounds %d\n",
                  seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
                  (double)usage.ru_maxrss / 1024, (double)json_bytes / (1 << 20),
                  record->coverage[SCOPE_INTRA_NODE].rounds +
                      record->coverage[SCOPE_INTER_NODE].rounds,
                  all_rounds) > 0;
}

int main(int argc, char **argv)
{
    bool wants_json = argc == 3 && strcmp(argv[2], "--json") == 0;
    int size = argc == 2 || wants_json ? (int)strtol(argv[1], NULL, 10) * GPUS : 0;
    if (size <= SLOW_NODE_NUMBER * GPUS) {
        (void)fprintf(stderr, "usage: large_run NODES [--json], with NODES over %d\n",
                      SLOW_NODE_NUMBER);
        return EXIT_FAILURE;
    }
    struct facts *facts = NEW_ARRAY(struct facts, size);
    for (int rank = 0; rank < size; rank++)
        describe_rank(&facts[rank], rank);
    struct record record;
    record_init(&record);
    PUT(record.backend, "nccl");
    bool ok = examine(facts, size, &record);
    int all_rounds = test_links(&record);
    add_results(&record);
    judge_verdict(&record);
    ok = ok && names_the_slow_node(&record) &&
         (wants_json ? record_write_json(&record, stdout) && fflush(stdout) == 0
                     : measure(&record, all_rounds));
    record_free(&record);
    free(facts);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
