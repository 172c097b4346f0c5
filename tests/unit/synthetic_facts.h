// The facts of a healthy cluster, for a test to spoil, and what the set-up rules must make of them.
#ifndef SYNTHETIC_FACTS_H
#define SYNTHETIC_FACTS_H

#include "doctor/rules.h"

#include "base/alloc.h"
#include "vendor/nvidia/rules/rules.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { PER_NODE = 8 };

struct cluster {
    struct facts *facts;
    struct record record;
    struct doctor doctor;
    int size;
};

static inline void describe_healthy_node(struct machine *machine, int node)
{
    *machine = (struct machine){
        .network_stack = (uint64_t)node + 1,
        .local_size = PER_NODE,
        .node_devices = PER_NODE,
        .affinity = {.mask_hash = 1, .cpus = 96, .permitted_cpus = 96, .online_cpus = 96},
        .shm = SHM_USABLE,
        .shm_bytes = UINT64_C(8) << 30,
        .shm_free_bytes = UINT64_C(8) << 30,
        .memlock = LIMIT_NONE,
        .knows_library_interface = true,
        .interfaces = {{"ib0", "", .is_running = true, .is_for_library = true},
                       {"docker0", "172.17.0.1", .is_running = true}},
        .interface_count = 2,
        .knows_ports = true,
        .ports = {{"mlx5_0:1", true, true, 400, .is_nearest = true}, {"mlx5_1:1", false, true, 10}},
        .port_count = 2,
        .port_nic = {true, "mlx5_0:1", "28.39.1002", 400},
        .ip_nic = {true, "ib0"},
        .locality = {true, 0, ON_SAME_SWITCH},
    };
    PUT(machine->interfaces[0].address, "10.0.%d.%d", node / 256, node % 256);
    variables_add(&machine->variables, &nccl_library, "NCCL_ALGO", "Ring", false);
}

static inline struct cluster *healthy(int nodes)
{
    struct cluster *cluster = NEW_ARRAY(struct cluster, 1);
    cluster->size = nodes * PER_NODE;
    cluster->facts = NEW_ARRAY(struct facts, cluster->size);
    for (int rank = 0; rank < cluster->size; rank++) {
        struct facts *facts = &cluster->facts[rank];
        *facts = (struct facts){
            .needs_device = true,
            .assignment = {PER_NODE, rank % PER_NODE, PER_NODE},
            .device = {true, rank % PER_NODE, .name = "H100"},
            .software = {[SOFTWARE_LIBRARY] = {"NCCL 2.28.9", "/usr/lib/libnccl.so.2"},
                         [SOFTWARE_PLUGIN] = {"none"},
                         [SOFTWARE_DRIVER] = {"580.1"}},
        };
        gpu_facts(facts)->health =
            (struct health){.is_read = true, .lanes = 16, .most_lanes = 16, .nvlinks = 18};
        PUT(gpu_facts(facts)->nccl.network, "IB");
        gpu_facts(facts)->health_after = gpu_facts(facts)->health;
        PUT(facts->host, "gpu%02d", rank / PER_NODE + 1);
        PUT(facts->device.bus_id, "0000:%02x:00.0", rank % PER_NODE);
        describe_healthy_node(&facts->machine, rank / PER_NODE);
    }
    record_init(&cluster->record);
    cluster->record.nodes = nodes;
    cluster->record.terms = nvidia_rules.terms;
    cluster->doctor =
        (struct doctor){cluster->facts, &cluster->record, &nvidia_rules, &nccl_library};
    return cluster;
}

// Whether the tests would run.
static inline bool examine(struct cluster *cluster)
{
    rules_record_ranks(cluster->facts, cluster->size, &cluster->record);
    for (int rank = 0; rank < cluster->size; rank++) {
        cluster->record.ranks[rank].node = rank / PER_NODE;
        cluster->record.ranks[rank].local_rank = rank % PER_NODE;
    }
    const struct doctor *doctor = &cluster->doctor;
    bool can_run = true;
    for (enum check_stage stage = 0; can_run && stage <= CHECK_AFTER_TESTS; stage++)
        can_run = rules_check(doctor, stage);
    return can_run;
}

static inline void discard(struct cluster *cluster)
{
    record_free(&cluster->record);
    free(cluster->facts);
    free(cluster);
}

static inline void expect_silence(struct cluster *cluster)
{
    assert_true(examine(cluster));
    if (cluster->record.finding_count > 0)
        fail_msg("%s", cluster->record.findings[0].message);
    discard(cluster);
}

enum outcome { STOPS, FAILS, WARNS };

// Exactly one finding, which blames `blamed` ranks and says `words`.
static inline void expect(struct cluster *cluster, enum finding_id id, enum outcome outcome,
                          int blamed, const char *words)
{
    assert_int_equal(examine(cluster), outcome != STOPS);
    assert_int_equal(cluster->record.finding_count, 1);
    const struct finding *finding = &cluster->record.findings[0];
    assert_string_equal(finding_names[finding->id], finding_names[id]);
    assert_int_equal(finding->severity, outcome == WARNS ? SEVERITY_WARN : SEVERITY_FAIL);
    assert_int_equal(finding->rank_count, blamed);
    if (!strstr(finding->message, words) && !strstr(finding->remedy, words))
        fail_msg("no \"%s\" in: %s %s", words, finding->message, finding->remedy);
    assert_true(strlen(finding->message) < 800);
    assert_true(strlen(finding->remedy) > 0);
    discard(cluster);
}

// Runs a statement on `facts`, for each rank of some nodes.
#define ON_NODES(cluster, first, last, ...)                                     \
    for (int rank = (first)*PER_NODE; rank < ((last) + 1) * PER_NODE; rank++) { \
        struct facts *facts = &(cluster)->facts[rank];                          \
        __VA_ARGS__;                                                            \
    }

static inline void set(struct facts *facts, const char *name, const char *value)
{
    variables_add(&facts->machine.variables, &nccl_library, name, value, false);
}

#endif
