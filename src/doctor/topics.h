// The rules by topic, for rules.c and the vendors' own. Those that can stop the run return whether
// it can go on.
#ifndef DOCTOR_TOPICS_H
#define DOCTOR_TOPICS_H

#include "doctor/doctor.h"

// rules_devices.c
bool check_obstacles(const struct doctor *doctor);
bool check_placement(const struct doctor *doctor);
void check_coverage(const struct doctor *doctor);

// rules_host.c
void check_host(const struct doctor *doctor);
void check_hostnames(const struct doctor *doctor);

// rules_interfaces.c
bool check_interfaces(const struct doctor *doctor);

// rules_rdma.c
void check_ports(const struct doctor *doctor);
void check_ports_after_tests(const struct doctor *doctor);
void check_mpi_path(const struct doctor *doctor);
bool asks_for_sockets(const struct doctor *doctor, int rank);
// Those that the settings leave to the library: none if the user has asked for sockets.
int wanted_ports(const struct doctor *doctor, int rank);
int active_ports(const struct doctor *doctor, int rank);

// rules_peers.c
bool check_options(const struct doctor *doctor);
void check_variables(const struct doctor *doctor);
void check_preloads(const struct doctor *doctor);
void check_hardware(const struct doctor *doctor);
bool check_versions(const struct doctor *doctor);

// inventory.c
void list_machines(const struct doctor *doctor);
void list_software(const struct doctor *doctor);
// Where a fact could not be read it is listed as `otherwise`, or left out if that is NULL.
void list_fact(const struct doctor *doctor, const char *name, rank_words *words_of,
               const char *otherwise);

// Words that both the inventory and the rules use. The subject is an enum software_kind, or the
// name of a variable.
rank_words say_version, say_version_and_path, say_variable;
rank_words say_device_model, say_node_devices, say_cpu_model;
const char *software_name(const struct doctor *doctor, enum software_kind kind);

// The names of the variables that any rank has, sorted. The caller frees the array.
const char **variable_names(const struct doctor *doctor, int *count);

#endif
