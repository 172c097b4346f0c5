#include "options/table.h"

#include "options/size.h"

#include <limits.h>
#include <stddef.h>

static const char *const placement_names[] = {"out-of-place", "in-place", "both", NULL};
static const char *const thread_names[] = {"multiple", "single", NULL};
static const char *const format_names[] = {"text", NULL};
static const struct alias dtype_aliases[] = {
    {"float", "float32"},   {"half", "float16"},    {"double", "float64"}, {"bf16", "bfloat16"},
    {"fp8_e4m3", "f8e4m3"}, {"fp8_e5m2", "f8e5m2"}, {NULL, NULL},
};

#define OPTION(name_, letter_, type_, member)                     \
    .name = (name_), .letter = (letter_), .type = OPTION_##type_, \
    .offset = offsetof(struct options, member)

// clang-format off
const struct option_spec option_table[] = {
    {.heading = "What to test",
     OPTION("backend", 0, CHOICE, backend), .placeholder = "NAME", .initial = "auto",
     .source = NAMES_OF_BACKENDS,
     .help = "The library under test. mpi uses host memory; auto takes it only if no node has an "
             "accelerator."},
    {OPTION("tests", 0, SET, tests), .placeholder = "LIST", .initial = "all", .takes_all = true,
     .names = test_names, .help = "The tests to run, always in this order."},
    {OPTION("collective", 0, SET, collectives), .placeholder = "LIST", .initial = "allreduce",
     .takes_all = true, .source = NAMES_OF_COLLECTIVES, .help = "The collectives to test."},
    {OPTION("datatype", 'd', SET, dtypes), .placeholder = "LIST", .takes_all = true,
     .names = dtype_names, .aliases = dtype_aliases,
     .help = "Unless given, correctness covers all types and bandwidth uses float32."},
    {OPTION("op", 'o', SET, ops), .placeholder = "LIST", .takes_all = true, .names = op_names,
     .help = "Unless given, correctness covers all operations and bandwidth uses sum."},
    {OPTION("root", 'r', INTEGER, root), .placeholder = "RANK|all", .initial = "0",
     .most = INT_MAX, .takes_all = true, .help = "The root of a collective that has one."},
    {OPTION("placement", 0, CHOICE, placement), .placeholder = "WHICH", .initial = "out-of-place",
     .names = placement_names, .help = "For bandwidth; correctness always does both."},
    {OPTION("partners", 0, INTEGER, partners), .placeholder = "N|all", .initial = "3", .least = 1,
     .most = INT_MAX - 1, .takes_all = true, .help = "Partners per rank and per node in links."},
    {OPTION("split", 0, CHOICE, split), .placeholder = "BY", .initial = "none", .names = split_names,
     .help = "Run bandwidth in every node, or on every rail, at once, and compare the groups."},

    {.heading = "Sizes and repeats",
     OPTION("minbytes", 'b', SIZE, min_bytes), .placeholder = "SIZE", .most = SIZE_LIMIT,
     .help = "The first size of the sweep, such as 8, 64K or 1.5G. Suffixes are binary. "
             "Default: 8."},
    {OPTION("maxbytes", 'e', SIZE, max_bytes), .placeholder = "SIZE", .least = 1, .most = SIZE_LIMIT,
     .help = "The last size; it also caps correctness and links. Default: 64M on a host and 8G on "
             "a device, or less where memory runs out or a call takes over 2 s."},
    {OPTION("stepfactor", 'f', INTEGER, step_factor), .placeholder = "N", .least = 1,
     .most = INT_MAX, .help = "Multiply the size by this; 1 steps by -i instead. Default: 2."},
    {OPTION("stepbytes", 'i', SIZE, step_bytes), .placeholder = "SIZE", .least = 1,
     .most = SIZE_LIMIT, .help = "Add this to the size, unless -f is above 1."},
    {OPTION("iters", 'n', INTEGER, iterations), .placeholder = "N", .least = 1, .most = INT_MAX,
     .help = "Timed calls per size. Default: chosen by time."},
    {OPTION("warmup_iters", 'w', INTEGER, warmup_iterations), .placeholder = "N", .most = INT_MAX,
     .help = "Warm-up calls per size. Default: chosen by time."},
    {OPTION("run_cycles", 'N', INTEGER, cycles), .placeholder = "N", .initial = "1", .most = INT_MAX,
     .help = "Repeat the tests, with fresh data; 0 runs until signalled."},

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
     .most = 100, .help = "How far under its peers a speed may be."},
    {OPTION("strict", 0, FLAG, strict), .help = "Warnings fail the run."},
    {OPTION("waive", 0, SET, waived), .placeholder = "ID,...", .names = finding_names,
     .accumulates = true,
     .help = "These set-up findings do not fail the run. Waiving too-few-devices or "
             "duplicate-device shares devices, and speed is then not judged."},

    {.heading = "Output",
     OPTION("json", 0, PATH, json_path), .placeholder = "FILE", .is_local = true,
     .help = "Write the whole record here, replacing it atomically as the run goes on."},
    {OPTION("format", 0, CHOICE, format), .placeholder = "NAME", .initial = "text",
     .names = format_names, .is_local = true, .help = "The layout of standard output."},
    {OPTION("verbose", 'v', FLAG, verbose), .is_local = true,
     .help = "List every rank and every correctness row."},

    {.heading = "Launch",
     OPTION("mpi-threads", 0, CHOICE, mpi_threads), .placeholder = "LEVEL", .initial = "multiple",
     .names = thread_names,
     .help = "The thread level to ask of MPI. With single, a hang still ends the run but nobody "
             "can be named."},
    {OPTION("ngpus", 'g', INTEGER, gpus), .placeholder = "1", .least = 1, .most = INT_MAX,
     .is_local = true, .help = "Accepted for nccl-tests' scripts: a process drives one device."},
    {OPTION("nthreads", 't', INTEGER, threads), .placeholder = "1", .least = 1, .most = INT_MAX,
     .is_local = true, .help = "Likewise."},
    {OPTION("help", 'h', FLAG, help), .help = "Print this."},
    {OPTION("version", 0, FLAG, version), .help = "Print the version."},
    {0},
};

const struct foreign_option foreign_options[] = {
    {"agg_iters", 'm'}, {"parallel_init", 'p'}, {"blocking", 'z'}, {"stream_null", 'y'},
    {"cudagraph", 'G'}, {"report_cputime", 'C'}, {"report_timestamps", 'S'}, {"output_file", 'J'},
    {"average", 'a'}, {"local_register", 'R'}, {"cta_policy", 'x'}, {"device_implementation", 'D'},
    {"device_cta_count", 'V'}, {"memory", 'M'}, {"unalign", 'u'}, {"per_iter_timing", 'I'},
    {"per_iter_skip", 'K'}, {NULL, 0},
};
// clang-format on

const char *const *option_names(const struct option_spec *spec, const struct catalog *catalog)
{
    switch (spec->source) {
    case NAMES_OF_BACKENDS:
        return catalog->backends;
    case NAMES_OF_COLLECTIVES:
        return catalog->collectives;
    default:
        return spec->names;
    }
}
