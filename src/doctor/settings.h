// What bears on the library that moves a back end's data, and how it is set.
#pragma once

#include "base/text.h"

// An IP interface that is up, with its first address. Which of them a library and Open MPI would
// take follows their documented rules.
struct interface {
    char name[16], address[46];
    int mbit_s; // 0 if unknown
    bool is_ipv6, is_running, is_loopback, is_link_local;
    bool is_for_library, is_for_mpi;
};

// A list in NCCL's syntax: prefixes with an optional ":port", after "^" to exclude and "=" to match
// whole names. `port` is 0 for a name that has none.
bool name_list_selects(const char *list, const char *name, int port);

// Sets `is_for_library` by such a list, and says whether any is. `family` may be "AF_INET".
bool interfaces_choose(struct interface *all, int count, const char *list, const char *family);

// Sets `is_for_mpi`, from btl_tcp_if_include and btl_tcp_if_exclude, either of which may be NULL.
void interfaces_choose_for_mpi(struct interface *all, int count, const char *include,
                               const char *exclude);

// Whether its name is that of a bridge to containers or virtual machines.
bool interface_is_local_bridge(const struct interface *interface);

struct settings;
struct variables;

// What the checks know of it. Zero is "has none".
struct library {
    const char *name, *file; // "NCCL", and the start of its file's name; NULL for MPI itself

    // Lists with spaces: patterns of the variables that bear on it, and of those that may differ
    // between ranks. Only the values of the harmless ones, given by whole names, are ever shown.
    const char *variables, *local_variables, *harmless_variables;
    // It reads ~/.NAME, or the file that the variable names, and then /etc/NAME.
    const char *settings_file, *settings_file_variable;
    const char *interface_variable, *host_id_variable;
    const char *port_variable; // in the syntax of name_list_selects(); without it, UCX's counts

    const char *slices; // the parts of one device that it takes for the same, such as "MIG slices"
    uint64_t shm_per_rank; // of /dev/shm, if more than MPI's; it then needs some even for one rank
    bool needs_one_version;
    bool uses_all_interfaces; // that are eligible, where there is no RDMA

    // Sets `is_for_library`. False if its choice cannot be told beforehand.
    bool (*choose_interfaces)(const struct settings *settings, struct interface *all, int count);
    bool (*is_kept_off_rdma)(const struct variables *variables);
};

extern const struct library plain_mpi;

// The name of one of its variables, which all start alike: "NCCL_" and `rest`. MPI's are UCX's.
struct label library_variable(const struct library *library, const char *rest);

// The communication settings of one rank. Only the values of known, harmless variables are kept:
// any other may be a secret, and is reduced to a fingerprint that is compared but never shown.
struct variables {
    char packed[3072];
    int length;
    bool is_partial; // some did not fit, so one that is absent here may be set
};

struct variable {
    const char *name;  // NULL for one that is not set
    const char *value; // "" if it is withheld; cut short if it is long
    uint64_t fingerprint;
    bool is_withheld, is_from_file;
    bool lacks_file; // it is a *_FILE whose value is shown, and names none that can be read
};

// Ignores a variable that does not bear on this library, and one that is there already.
void variables_add(struct variables *variables, const struct library *library, const char *name,
                   const char *value, bool is_from_file);

// Steps through them, with `*at` 0 at first.
bool variables_next(const struct variables *variables, int *at, struct variable *variable);
struct variable variables_find(const struct variables *variables, const char *name);

// Whether it is set to this, in any case of letters.
bool variables_say(const struct variables *variables, const char *name, const char *value);

// Whether it describes one node or rank, or only logging.
bool variable_may_differ(const struct library *library, const char *name);

// The settings that the libraries will see: the environment, then their configuration files.
struct file_setting {
    char *name, *value;
};

struct settings {
    const struct library *library;
    struct file_setting *from_files; // the first of a name wins
    int count;
};

// Adds the settings of a file as its library reads them, if there is such a folder.
void settings_read_file(struct settings *settings, const char *folder, const char *name,
                        bool is_open_mpi);
void settings_free(struct settings *settings);

// NULL if it is not set.
const char *settings_get(const struct settings *settings, const char *name);
#define settings_get_own(settings, rest) \
    settings_get(settings, library_variable((settings)->library, rest).chars)

void settings_to_variables(const struct settings *settings, struct variables *variables);
