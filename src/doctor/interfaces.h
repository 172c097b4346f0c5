// Which IP interfaces a library and Open MPI would take, by their documented rules.
#ifndef DOCTOR_INTERFACES_H
#define DOCTOR_INTERFACES_H

#include <stdbool.h>

// One that is up, with its first address.
struct interface {
    char name[16], address[46];
    int mbit_s; // 0 if unknown
    bool is_ipv6, is_running, is_loopback;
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

#endif
