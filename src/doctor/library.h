// What the checks know of the library that moves a back end's data. Zero is "has none".
#ifndef DOCTOR_LIBRARY_H
#define DOCTOR_LIBRARY_H

#include "doctor/interfaces.h"

#include <stdint.h>

struct settings;
struct variables;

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

#endif
