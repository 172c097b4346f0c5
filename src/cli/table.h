// Every option, declared once: the parser, --help and the echo in the report all read this.
#pragma once

#include "cli/options.h"

enum option_type {
    OPTION_FLAG,    // bool
    OPTION_INTEGER, // int64_t
    OPTION_SIZE,    // int64_t
    OPTION_REAL,    // double
    OPTION_REALS,   // struct number_list
    OPTION_TIME,    // double, in seconds
    OPTION_CHOICE,  // int
    OPTION_SPLIT,   // int, and the options' rank_split
    OPTION_SET,     // choice_set
    OPTION_PATH,    // const char *
    OPTION_NAME,    // const char *
    OPTION_LIMIT,   // struct node_limit
};

enum name_source { NAMES_FIXED, NAMES_OF_BACKENDS, NAMES_OF_COLLECTIVES };

struct alias {
    const char *typed, *meant;
};

#define FOR(command) (1U << COMMAND_##command)
#define FOR_RUNS (FOR(RUN) | FOR(DOCTOR))

struct command_spec {
    const char *operands, *help; // for the synopsis
    int least, most;             // operands
    const char *needs;           // said if there are too few
};

extern const struct command_spec command_table[COMMAND_COUNT];

struct option_spec {
    const char *heading; // starts a section of --help
    const char *name;
    char letter;
    enum option_type type;
    size_t offset;
    const char *placeholder;
    const char *initial; // the default, as it would be typed; NULL if there is none
    int64_t least, most;
    bool takes_all;
    bool accumulates;  // a set that grows each time the option is given
    bool is_local;     // may differ between ranks
    unsigned commands; // those that take it, as FOR() bits; if 0, FOR_RUNS
    enum name_source source;
    const char *const *names;
    bool (*offers)(int name); // if only some of the names are worth listing
    const struct alias *aliases;
    const char *help;
};

extern const struct option_spec option_table[]; // ends with a NULL name

// The flags of nccl-tests and rccl-tests that ddpbench takes only where they change nothing.
struct foreign_option {
    const char *name;
    char letter;
    const char *values[2]; // that change nothing; "*" is any
    const char *instead;   // ddpbench's own way, if it has one
};
extern const struct foreign_option foreign_options[]; // ends with a NULL name

const struct option_spec *option_find(const char *flag); // "-b" or "--minbytes"; NULL if unknown
bool option_suits(const struct option_spec *spec, enum command command);
const char *const *option_names(const struct option_spec *spec, const struct catalog *catalog);

// Stores `typed` in `options`, or says in `why` what is wrong with it.
bool option_read(const struct option_spec *spec, const struct catalog *catalog, const char *typed,
                 struct options *options, struct text *why);

// The value as it would be typed; nothing if it has none.
void option_show(const struct option_spec *spec, const struct catalog *catalog,
                 const struct options *options, struct text *text);

void option_list_offers(const struct option_spec *spec, const char *const *names,
                        const char *between, struct text *text);

// Called by the name of one of nccl-tests' programs, ddpbench takes that program's defaults, as
// words of a command line. False for any other name.
enum { DROP_IN_WORDS = 9 };
bool drop_in_defaults(const struct catalog *catalog, const char *program,
                      char words[DROP_IN_WORDS][64]);

// It takes that program's environment variables too. Says in `why` what is wrong with one.
void drop_in_read_environment(struct options *options, struct text *why);
