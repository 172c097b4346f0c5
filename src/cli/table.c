#include "cli/table.h"

#include "cli/size.h"

#include <limits.h>

static const char *const placement_names[] = {"out-of-place", "in-place", "both", NULL};
static const char *const thread_names[] = {"multiple", "single", NULL};
static const char *const format_names[] = {"text", "nccl-tests", NULL};
static const char *const split_choices[] = {"none", "node", "rail", "block:N", "stride:N", NULL};
static const struct alias dtype_aliases[] = {
    {"float", "float32"},   {"half", "float16"},    {"double", "float64"}, {"bf16", "bfloat16"},
    {"fp8_e4m3", "f8e4m3"}, {"fp8_e5m2", "f8e5m2"}, {NULL, NULL},
};

#define OPTION(name_, letter_, type_, member)                     \
    .name = (name_), .letter = (letter_), .type = OPTION_##type_, \
    .offset = offsetof(struct options, member)

#define ALSO_FOR(others) .commands = (FOR_RUNS | (others))

#define REPORT_FILE(name_, file, others)                                          \
    OPTION(name_, 0, PATH, files[file]), .placeholder = "FILE", .is_local = true, \
                                         ALSO_FOR(FOR(REPORT) | (others))

const struct command_spec command_table[COMMAND_COUNT] = {
    [COMMAND_DOCTOR] = {"", "the set-up checks only"},
    [COMMAND_REPORT] = {"FILE.json... ", "show, judge or merge stored runs", 1, INT_MAX,
                        "the JSON file of a run"},
    [COMMAND_EXPLAIN] = {"[LOG...] ", "the first cause in a failed job's output", 0, INT_MAX},
    [COMMAND_COMPARE] = {"OLD.json NEW.json... ", "what changed between runs", 2, INT_MAX,
                         "two runs or more, oldest first"},
};

// clang-format off
const struct option_spec option_table[] = {
    {.heading = "What to test",
     OPTION("backend", 0, CHOICE, backend), .placeholder = "NAME", .initial = "auto",
     .source = NAMES_OF_BACKENDS,
     .help = "The library under test. mpi uses host memory; auto takes it only if no node has an "
             "accelerator."},
    {OPTION("tests", 0, SET, tests), .placeholder = "LIST",
     .initial = "copy,compute,links,correctness,barrier,bandwidth", .takes_all = true,
     .names = test_names,
     .help = "The tests to run, always in this order. By default, copy and compute run only on "
             "devices that can do them."},
    {OPTION("collective", 0, SET, collectives), .placeholder = "LIST", .initial = "allreduce",
     .takes_all = true, .source = NAMES_OF_COLLECTIVES, .help = "The collectives to test."},
    {OPTION("datatype", 'd', SET, dtypes), .placeholder = "LIST", .takes_all = true,
     .names = dtype_names, .aliases = dtype_aliases,
     .help = "Unless given, correctness covers all types and the other tests use float32."},
    {OPTION("op", 'o', SET, ops), .placeholder = "LIST", .takes_all = true, .names = op_names,
     .help = "Unless given, correctness covers all operations and bandwidth uses sum."},
    {OPTION("root", 'r', INTEGER, root), .placeholder = "RANK|all", .initial = "0",
     .most = INT_MAX, .takes_all = true, .help = "The root of a collective that has one."},
    {OPTION("placement", 0, CHOICE, placement), .placeholder = "WHICH", .initial = "out-of-place",
     .names = placement_names, .help = "For bandwidth; correctness always does both."},
    {OPTION("variants", 0, FLAG, variants),
     .help = "Repeat correctness under each algorithm and protocol that NCCL can use in this job."},
    {OPTION("local_register", 'R', INTEGER, registration), .placeholder = "0-2", .initial = "0", .most = 2,
     .help = "Register the buffers with NCCL or RCCL: 1 locally, 2 as a symmetric window."},
    {OPTION("partners", 0, INTEGER, partners), .placeholder = "N|all", .initial = "3", .least = 1,
     .most = INT_MAX - 1, .takes_all = true, .help = "Partners per rank and per node in links."},
    {OPTION("loopback", 0, FLAG, loopback),
     .help = "Test a single node's NICs: its ranks talk through them, and not directly. For nccl "
             "and rccl."},
    {OPTION("topology", 0, PATH, topology), .placeholder = "FILE",
     .help = "The switches: a topology.conf, or the output of scontrol show topology. Default: "
             "from Slurm."},
    {OPTION("split", 0, SPLIT, split), .placeholder = "BY", .initial = "none", .names = split_choices,
     .help = "Run bandwidth in all groups at once, and compare them. A block is N adjacent ranks, "
             "and a stride is every Nth rank."},

    {.heading = "Sizes and repeats",
     OPTION("minbytes", 'b', SIZE, min_bytes), .placeholder = "SIZE", .most = SIZE_LIMIT,
     .help = "The first size of the sweep, such as 8, 64K or 1.5G. Suffixes are binary. "
             "Default: 8."},
    {OPTION("maxbytes", 'e', SIZE, max_bytes), .placeholder = "SIZE", .least = 1, .most = SIZE_LIMIT,
     .help = "The last size; it also caps correctness and links. Default: 64M on a host and 8G on "
             "a device, or less where memory runs out or a call takes over 2 s."},
    {OPTION("stepfactor", 'f', INTEGER, step_factor), .placeholder = "N", .least = 1,
     .most = INT_MAX, .help = "Multiply the size by this; 1 steps by -i instead. Default: 2."},
    {OPTION("stepbytes", 'i', SIZE, step_bytes), .placeholder = "SIZE",
     .most = SIZE_LIMIT, .help = "Add this to the size, unless -f is above 1."},
    {OPTION("iters", 'n', INTEGER, iterations), .placeholder = "N", .least = 1, .most = INT_MAX,
     .help = "Timed calls per size. Default: chosen by time."},
    {OPTION("warmup_iters", 'w', INTEGER, warmup_iterations), .placeholder = "N", .most = INT_MAX,
     .help = "Warm-up calls per size. Default: chosen by time."},
    {OPTION("run_cycles", 'N', INTEGER, cycles), .placeholder = "N", .initial = "1", .most = INT_MAX,
     .help = "Repeat the tests, with fresh data; 0 runs until signalled."},
    {OPTION("duration", 0, TIME, duration), .placeholder = "TIME", .most = 1000000000,
     .help = "Repeat the tests for this long, such as 90s, 30m, 12h, 2d or 1:30:00."},
    {OPTION("cudagraph", 'G', INTEGER, graph_launches), .placeholder = "N", .initial = "0", .most = INT_MAX,
     .help = "Capture each batch of the sweep as a CUDA graph, and launch it N times, with fresh "
             "data each time. For nccl and rccl."},
    {OPTION("agg_iters", 'm', INTEGER, aggregation), .placeholder = "N", .initial = "1", .least = 1,
     .most = 1024, .help = "Make each call of the sweep N times in one group, each on its own data. "
             "For nccl and rccl."},
    {OPTION("blocking", 'z', INTEGER, blocking), .placeholder = "0|1", .initial = "0", .most = 1,
     .help = "With 1, the sweep waits for each call and then for all ranks, and its times include both."},

    {.heading = "Training replay (--tests ddp,fsdp)",
     OPTION("model", 0, PATH, model), .placeholder = "NAME|FILE", .initial = "gpt-neox-1.4b",
     .help = "toy, gpt-neox-1.4b, llama-3-8b, llama-3-70b, or a CSV file of tensors."},
    {OPTION("bucket-mb", 0, REALS, bucket_mb), .placeholder = "LIST", .most = 1 << 30,
     .help = "DDP's bucket size in MiB, or several to compare. Default: as PyTorch, 1 and then 25."},
    {OPTION("steps", 0, INTEGER, steps), .placeholder = "N", .initial = "3", .least = 1, .most = INT_MAX,
     .help = "Timed training steps. One more comes first to warm up, unless -w is 0."},

    {.heading = "Judging",
     OPTION("check", 'c', INTEGER, check), .placeholder = "N", .initial = "1", .most = INT_MAX,
     .help = "Above 0, every call is verified. 0 turns that off."},
    {OPTION("seed", 0, INTEGER, seed), .placeholder = "N", .most = INT64_MAX,
     .help = "Repeat a run's data. Default: random, and reported."},
    {OPTION("timeout", 'T', REAL, timeout), .placeholder = "SECONDS", .initial = "120",
     .most = 10000000,
     .help = "The longest wait without progress. Start-up gets five times as long, and a call at "
             "least ten times what the previous size predicts."},
    {OPTION("tolerance", 0, REAL, tolerance_percent), .placeholder = "PERCENT", .initial = "10",
     .most = 100, ALSO_FOR(FOR(REPORT) | FOR(COMPARE)),
     .help = "How far under its peers or its baseline a speed may be."},
    {OPTION("criteria", 0, PATH, criteria), .placeholder = "FILE|published", ALSO_FOR(FOR(REPORT)),
     .help = "Pass marks from a CSV file, or those that have been published for this hardware."},
    {OPTION("baseline", 0, PATH, baseline), .placeholder = "FILE", ALSO_FOR(FOR(REPORT)),
     .help = "The JSON report of an earlier run, or an nccl-tests log, which this one must keep up with."},
    {OPTION("strict", 0, FLAG, strict), ALSO_FOR(FOR(REPORT)), .help = "Warnings fail the run."},
    {OPTION("waive", 0, SET, waived), .placeholder = "ID,...", .names = finding_names,
     .offers = finding_can_be_waived,
     .accumulates = true, ALSO_FOR(FOR(REPORT)),
     .help = "These set-up and hardware findings do not fail the run. Waiving too-few-devices or "
             "duplicate-device shares devices, and speed is then not judged."},

    {.heading = "Output",
     REPORT_FILE("json", FILE_JSON, FOR(EXPLAIN) | FOR(COMPARE)),
     .help = "Write the whole record here, replacing it atomically as the run goes on. "
             "For explain, only the findings; for compare, the changes."},
    {REPORT_FILE("csv", FILE_CSV, 0), .help = "One row for each rank and result."},
    {REPORT_FILE("junit", FILE_JUNIT, 0), .help = "JUnit XML."},
    {REPORT_FILE("prometheus", FILE_PROMETHEUS, 0), .help = "Metrics for node_exporter's text-file collector."},
    {REPORT_FILE("html", FILE_HTML, FOR(COMPARE)), .help = "One self-contained page."},
    {REPORT_FILE("trace", FILE_TRACE, 0), .help = "A timeline of every rank, which Perfetto opens."},
    {REPORT_FILE("drain", FILE_DRAIN, 0),
     .help = "A script of scontrol commands that drain the nodes at fault. It is never run."},
    {REPORT_FILE("good-nodes", FILE_GOOD_NODES, 0), .help = "The accepted nodes, one a line, for sbatch --nodefile."},
    {REPORT_FILE("bad-nodes", FILE_BAD_NODES, 0), .help = "The rejected nodes, one a line, for sbatch --exclude."},
    {OPTION("drain-limit", 0, LIMIT, drain_limit), .placeholder = "N|PERCENT%", .most = INT_MAX, ALSO_FOR(FOR(REPORT)),
     .help = "The script drains nobody if more nodes than this are rejected. Default: it holds back "
             "only a kind of fault that several nodes have, and over a quarter of all."},
    {OPTION("node", 0, NAME, node), .placeholder = "HOST", .commands = FOR(REPORT),
     .help = "For report: show that node's evidence instead, on standard output and in --html."},
    {OPTION("format", 0, CHOICE, format), .placeholder = "NAME", .initial = "text",
     .names = format_names, ALSO_FOR(FOR(REPORT)), .help = "The layout of standard output."},
    {OPTION("average", 'a', INTEGER, average), .placeholder = "0-3", .most = 3, ALSO_FOR(FOR(REPORT)),
     .help = "Whose time the nccl-tests format gives: 0 the first rank's, 1 the mean (the default), "
             "2 the fastest's, 3 the slowest's."},
    {OPTION("verbose", 'v', FLAG, verbose), .is_local = true, ALSO_FOR(FOR(REPORT)),
     .help = "List every rank, every correctness row and the inventory."},

    {.heading = "Launch",
     OPTION("mpi-threads", 0, CHOICE, mpi_threads), .placeholder = "LEVEL", .initial = "multiple",
     .names = thread_names,
     .help = "The thread level to ask of MPI. With single, a hang still ends the run but nobody "
             "can be named."},
    {OPTION("ngpus", 'g', INTEGER, gpus), .placeholder = "N|all", .least = 1, .most = MOST_OWN_RANKS,
     .takes_all = true, .is_local = true,
     .help = "Start N ranks on this node through mpirun, or one for each device. Not under a launcher "
             "that starts several processes itself."},
    {OPTION("nthreads", 't', INTEGER, threads), .placeholder = "N", .least = 1, .most = MOST_OWN_RANKS,
     .is_local = true, .help = "For nccl-tests' scripts: multiplies -g."},
    {OPTION("help", 'h', FLAG, help), ALSO_FOR(~0U), .help = "List the options."},
    {OPTION("version", 0, FLAG, version), ALSO_FOR(~0U), .help = "Print the version."},
    {0},
};

const struct foreign_option foreign_options[] = {
    {"parallel_init", 'p', {"0", "1"}}, // a process has one device
    {"stream_null", 'y', {"0"}}, {"report_cputime", 'C', {"0"}}, {"report_timestamps", 'S', {"0"}},
    {"output_file", 'J', {NULL}, "--json FILE, whose keys are its own"},
    {"cta_policy", 'x', {"0"}}, {"memory", 'M', {"0"}},
    {"unalign", 'u', {"0"}, "--tests correctness, which misaligns its buffers"},
    {"device_implementation", 'D', {"0"}}, {"device_cta_count", 'V', {"*"}},
    {"per_iter_timing", 'I', {"0"}, "--json FILE, which has percentiles"}, {"per_iter_skip", 'K', {"*"}},
    // rccl-tests' own
    {"out_of_place", 'O', {"1"}, "--placement in-place"}, {"memory_type", 'Y', {"coarse"}},
    {"stress_cycles", 's', {"1"}, "-N"}, {"cache_flush", 'F', {"0"}},
    {"rotating_tensor", 'E', {"0"}}, {"delay", 'q', {"0"}},
    {NULL},
};
// clang-format on

bool option_suits(const struct option_spec *spec, enum command command)
{
    return (spec->commands ? spec->commands : FOR_RUNS) >> command & 1;
}

const char *const *option_names(const struct option_spec *spec, const struct catalog *catalog)
{
    if (spec->source == NAMES_FIXED)
        return spec->names;
    return spec->source == NAMES_OF_BACKENDS ? catalog->backends : catalog->collectives;
}

bool options_has(const struct options *options, const char *name)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++)
        if (strcmp(spec->name, name) == 0)
            return is_chosen(options->given, (int)(spec - option_table));
    return false;
}

const char *options_file_name(enum report_file file)
{
    const struct option_spec *spec = option_table;
    while (spec->offset != offsetof(struct options, files) + file * sizeof(char *))
        spec++;
    return spec->name;
}
