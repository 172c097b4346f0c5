// The command line, as typed values.
#pragma once

#include "record/record.h"

// A set of choices: one bit for each index into a list of names.
typedef uint64_t choice_set;

static inline bool is_chosen(choice_set set, int index)
{
    return set >> index & 1;
}

enum { ALL = -2 }; // of --root, --partners and -g
enum { BACKEND_AUTO = 0 };
enum placement { PLACEMENT_OUT_OF_PLACE, PLACEMENT_IN_PLACE, PLACEMENT_BOTH };
enum mpi_threads { MPI_THREADS_MULTIPLE, MPI_THREADS_SINGLE };
enum format { FORMAT_TEXT, FORMAT_NCCL_TESTS };
enum { MOST_SWEEP_SIZES = 65536, MOST_LISTED_NUMBERS = 16, MOST_OWN_RANKS = 256 };

// In the order of their options.
enum report_file {
    FILE_JSON,
    FILE_CSV,
    FILE_JUNIT,
    FILE_PROMETHEUS,
    FILE_HTML,
    FILE_TRACE,
    FILE_DRAIN,
    FILE_GOOD_NODES,
    FILE_BAD_NODES,
    FILE_COUNT
};

struct number_list {
    int count;
    double values[MOST_LISTED_NUMBERS];
};

// Of blocks, strides and NCCL_TESTS_SPLIT: a rank's group is its number combined with the operand.
struct rank_split {
    char operation; // one of & | % /
    int64_t operand;
};

// NONE, or an empty set, where the option was not given and its default depends on the run.
struct options {
    enum command command;
    bool is_drop_in; // called by the name of one of nccl-tests' programs
    uint64_t given;  // one bit for each entry of the table
    bool help, version, verbose, strict, variants, loopback;
    int backend, placement, mpi_threads, split, format;
    choice_set tests, collectives, dtypes, ops, waived;
    int64_t min_bytes, max_bytes, step_bytes, step_factor;
    int64_t iterations, warmup_iterations, cycles, check, seed;
    int64_t root, partners, gpus, threads;
    int64_t steps, graph_launches, registration, average, aggregation, blocking;
    double timeout, tolerance_percent;
    double duration;         // in seconds; 0 if not given
    double least_mean_busbw; // NCCL_TESTS_MIN_BW; 0 if not set
    struct rank_split rank_split;
    struct number_list bucket_mb;
    struct node_limit drain_limit;
    // These point into argv, or are NULL.
    const char *files[FILE_COUNT];
    char **operands; // the files that follow the command
    int operand_count;
    const char *criteria, *baseline, *model, *topology, *node;
};

// The choices that other parts of the program define. Each list ends with NULL.
struct catalog {
    const char *const *backends; // "auto" comes first
    const char *const *collectives;
    const char *const *programs; // nccl-tests' name for each collective; NULL if argv[0] has no say
};

// Reads argv[1] onwards. On failure `complaint` is one line about the first bad option, and the
// others have been read as far as they could be. As getopt does, it reorders argv so that the
// operands are side by side.
bool options_parse(struct options *options, const struct catalog *catalog, int argc, char **argv,
                   struct text *complaint);

// Whether the option with this long name was on the command line.
bool options_has(const struct options *options, const char *name);

// The long name of the option that asks for this file.
const char *options_file_name(enum report_file file);

// The ranks that -g and -t ask of one process, or ALL.
int64_t options_ranks(const struct options *options);

// Copies the words of a command line that was accepted, but for -g and -t. The caller frees the
// array, which ends with NULL.
char **options_without_ranks(int argc, char **argv);

// What the sweep adds to each size, or NONE if it multiplies.
int64_t options_step_bytes(const struct options *options);

// False if the stream failed.
bool options_print_help(const struct catalog *catalog, FILE *out);

// Adds each option that has a value to the record's settings.
void options_echo(const struct options *options, const struct catalog *catalog,
                  struct record *record);

// Those that are not at their defaults and must be the same on all ranks, as they could be typed.
void options_summarise(const struct options *options, const struct catalog *catalog,
                       struct text *text);

// Reads "90" or "90s", "1.5h", "1h30m", "2d", or Slurm's "1:30:00" and "2-00:00:00".
// Returns NULL, or what is wrong, worded to follow the text itself.
const char *duration_parse(const char *text, double *seconds);

// The man page, docs/options.md and the bash completion, from the table of options.
void manual_page(const struct catalog *catalog, struct text *out);
void manual_options(const struct catalog *catalog, struct text *out);
void manual_completion(const struct catalog *catalog, struct text *out);
