// Pure rules that turn every rank's facts into set-up and hardware findings.
#pragma once

#include "doctor/doctor.h"
#include "job/launcher.h"

// Applies the rules of one stage. False if the run cannot go on.
bool rules_check(const struct doctor *doctor, enum check_stage stage);

// Makes the record's ranks, of which the caller then gives the nodes.
void rules_record_ranks(const struct facts *facts, int count, struct record *record);

// The most ranks that have been given one device.
int rules_most_sharers(const struct doctor *doctor);

// Before MPI_Init, when only this rank's own facts are known: an `interface` warning that would
// explain a hang in MPI's first exchange.
void rules_foresee_mpi_interface(const struct machine *machine, struct record *record);

// Withdraws it, once MPI has worked and all the ranks' facts can be compared.
void rules_drop_foresight(struct record *record);

// The rules by topic, for rules.c and the vendors' own. Those that can stop the run return whether
// it can go on.

// rules_devices.c
bool check_obstacles(const struct doctor *doctor);
// A launch of ddpbench and a training script are put right in different ways.
struct placement_words {
    void (*advise_on_shortage)(const struct doctor *doctor, int rank, struct new_finding *finding);
    void (*report_clash)(const struct doctor *doctor, const struct group *sharers,
                         struct new_finding *finding);
};
extern const struct placement_words own_placement_words;
bool check_placement(const struct doctor *doctor, const struct placement_words *words);
// `say_choice` may be NULL. Its words come before what each rank sees.
void describe_clash(const struct doctor *doctor, const struct group *group, rank_words *say_choice,
                    struct text *message);
void check_coverage(const struct doctor *doctor);

// rules_host.c
void check_host(const struct doctor *doctor);
void check_hostnames(const struct doctor *doctor);

// rules_interfaces.c
bool check_interfaces(const struct doctor *doctor);
bool knows_mpi_interfaces(const struct machine *machine);
// Whether the library would send over it between nodes, if it uses TCP.
bool interface_carries_data(const struct library *library, const struct machine *machine,
                            const struct interface *interface);

// rules_counters.c
void check_ports_after_tests(const struct doctor *doctor);

// rules_locality.c
void check_near_nics(const struct doctor *doctor);
// A vendor calls it again if the library turns out to use TCP.
void record_nic(const struct facts *facts, bool over_rdma, struct rank_record *entry);
// By the NIC on record.
bool uses_rdma(const struct doctor *doctor, int rank);

// rules_roce.c
void check_roce(const struct doctor *doctor);

// rules_rdma.c
extern const char SEE_TO_THE_PORT[];
void check_ports(const struct doctor *doctor);
void check_port_setting(const struct doctor *doctor);
// Whether check_port_setting() finds fault with this rank.
bool setting_leaves_no_port(const struct doctor *doctor, int rank);
// Equal for ports that are each other's peers.
uint64_t port_kind(const struct doctor *doctor, int rank, const char *port);
int ports_up(const struct machine *machine);
int nodes_with_rdma(const struct doctor *doctor);
void check_mpi_path(const struct doctor *doctor);
bool asks_for_sockets(const struct doctor *doctor, int rank);
// Those that the settings leave to the library: none if the user has asked for sockets.
int wanted_ports(const struct doctor *doctor, int rank, bool only_active);
#define active_ports(doctor, rank) wanted_ports(doctor, rank, true)

// rules_peers.c
bool check_options(const struct doctor *doctor);
void check_variables(const struct doctor *doctor);
void check_preloads(const struct doctor *doctor, const char *remedy);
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

// Among the ranks of a node that see the same devices, the k-th takes the k-th. That serves both
// "all see all" and "the scheduler gave each its own".

// Equal for two ranks that see the same devices in the same order.
uint64_t placement_view(const struct device_survey *survey);

// `views` has one entry for each rank of the node.
struct assignment placement_assign(const uint64_t *views, int local_size, int local_rank,
                                   int visible);

// NONE if none is left for it, unless devices may be shared.
int placement_device(struct assignment assignment, bool may_share);

// Launches that cannot work, told from what one process knows by itself.
struct launch_facts {
    struct launch launch;
    char mpi[96];                // such as "Open MPI v4.1.4"
    char mpirun[SENTENCE_BYTES]; // the launcher that belongs to it
    bool offers_pmix, offers_pmi;
    bool is_in_slurm_step;
    bool is_torchruns_worker;         // for certain: others export the same RANK and WORLD_SIZE
    bool lacks_pmix, lacks_slurm_pmi; // this MPI is known not to speak it
    int mpi_parent;                   // an ancestor that has started MPI as this same rank; or 0
    char mpi_parent_name[NAME_BYTES];
    int64_t file_limit, open_files; // before MPI_Init; else 0
    int world_size;                 // 0 before MPI_Init
    bool speaks;                    // of a refused launch; the other processes end quietly
};

// Whether the launch depends on `lacks_slurm_pmi`, which is slow to find out.
bool launch_needs_slurm_pmi(const struct launch_facts *facts);

// MPI_Init would end the process for want of file descriptors.
bool launch_lacks_files(const struct launch_facts *facts);

// Whether the launch can work, or may: in doubt it goes ahead. If not, adds a finding.
bool launch_check(const struct launch_facts *facts, struct record *record);
