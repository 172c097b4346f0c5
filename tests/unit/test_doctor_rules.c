// The set-up rules, on the facts of a synthetic cluster.
#include "synthetic_facts.h"
#include "vendor/gaudi/rules/rules.h"

static void a_healthy_cluster_is_silent_at_any_size(void **state)
{
    (void)state;
    expect_silence(healthy(1));
    expect_silence(healthy(2));
    expect_silence(healthy(2048));
}

static void unknown_facts_are_neither_odd_nor_at_fault(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(4);
    ON_NODES(cluster, 1, 1, {
        facts->machine = (struct machine){.variables.is_partial = true, .local_size = PER_NODE};
        memset(facts->software, 0, sizeof facts->software);
        gpu_facts(facts)->health = gpu_facts(facts)->health_after = (struct health){0};
        gpu_facts(facts)->nccl = (struct nccl_choice){0};
    })
    ON_NODES(cluster, 2, 2,
             gpu_facts(facts)->health =
                 (struct health){true, false, NONE, NONE, NONE, NONE, NONE, NONE})
    expect_silence(cluster);
}

static void the_odd_version_comes_first_and_hosts_are_folded(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(64);
    ON_NODES(cluster, 63, 63, facts->software[0] = (struct software){"NCCL 2.18.5", "/opt/n.so"})
    expect(cluster, FINDING_VERSION_MISMATCH, STOPS, PER_NODE,
           "On ranks 504-511 (gpu64): NCCL 2.18.5 from /opt/n.so. On ranks 0-503 (gpu[01-63]): "
           "NCCL 2.28.9");
}

static void only_some_versions_stop_the_run(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2);
    ON_NODES(cluster, 0, 0, PUT(facts->software[SOFTWARE_DRIVER].version, "570.0"))
    expect(cluster, FINDING_VERSION_MISMATCH, WARNS, 0, "570.0"); // either node may be the odd one

    cluster = healthy(3);
    cluster->doctor.library = &hccl_library;
    ON_NODES(cluster, 0, 0, PUT(facts->software[SOFTWARE_LIBRARY].version, "1.20"))
    expect(cluster, FINDING_VERSION_MISMATCH, WARNS, PER_NODE, "HCCL");

    cluster = healthy(3);
    ON_NODES(cluster, 0, 2, facts->plugin_build = 1 + (rank < PER_NODE))
    expect(cluster, FINDING_VERSION_MISMATCH, WARNS, PER_NODE, "build");

    cluster = healthy(3);
    ON_NODES(cluster, 0, 2, facts->plugin_build = 1)
    ON_NODES(cluster, 0, 0, PUT(facts->software[SOFTWARE_PLUGIN].version, "a copy"))
    ON_NODES(cluster, 0, 0, PUT(facts->software[SOFTWARE_LIBRARY].path, "/elsewhere"))
    expect_silence(cluster);
}

static void a_waiver_lets_the_run_go_on(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(3);
    cluster->record.waived = 1 << FINDING_VERSION_MISMATCH | 1 << FINDING_INTERFACE;
    ON_NODES(cluster, 0, 0, PUT(facts->software[SOFTWARE_LIBRARY].version, "NCCL 2.18.5"))
    ON_NODES(cluster, 1, 1, facts->machine.interfaces[0].is_for_library = false)
    assert_true(examine(cluster));
    assert_int_equal(cluster->record.finding_count, 2);
    for (int i = 0; i < 2; i++)
        assert_int_equal(cluster->record.findings[i].severity, SEVERITY_INFO);
    discard(cluster);
}

static void a_fault_shared_by_512_ranks_is_one_message(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(64);
    ON_NODES(cluster, 0, 63, facts->machine.shm_bytes = facts->machine.shm_free_bytes = 64 << 20)
    expect(cluster, FINDING_SMALL_SHM, WARNS, 512, "On ranks 0-511 (gpu[01-64]): it holds 64 MiB");

    cluster = healthy(64);
    ON_NODES(cluster, 0, 63, gpu_facts(facts)->health_after.uncorrected_errors = rank + 1)
    expect(cluster, FINDING_DEVICE_HEALTH, FAILS, 512, "507 more cases");

    cluster = healthy(64);
    ON_NODES(cluster, 0, 63, PUT(facts->machine.preloaded, "libtrace.so"))
    expect(cluster, FINDING_PRELOAD, WARNS, 0, "libtrace.so");
}

static void settings_are_compared_without_showing_secrets(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(64);
    ON_NODES(cluster, 0, 0, set(facts, "NCCL_PROTO", "LL"))
    ON_NODES(cluster, 1, 9, set(facts, "NCCL_IB_HCA", facts->host))
    expect(cluster, FINDING_ENV_MISMATCH, WARNS, PER_NODE, "mpirun -x NCCL_PROTO ...");

    cluster = healthy(3);
    ON_NODES(cluster, 0, 2, set(facts, "NCCL_TOKEN", rank < PER_NODE ? "hunter2" : "hunter3"))
    assert_null(memmem(cluster->facts, sizeof *cluster->facts, "hunter", strlen("hunter")));
    expect(cluster, FINDING_ENV_MISMATCH, WARNS, PER_NODE, "NCCL_TOKEN");
}

static void interfaces_are_judged_by_their_addresses(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(64);
    ON_NODES(cluster, 7, 7, PUT(facts->machine.interfaces[0].address, "10.0.0.1"))
    expect(cluster, FINDING_INTERFACE, STOPS, 2 * PER_NODE, "gpu[02,08]");

    cluster = healthy(3);
    ON_NODES(cluster, 0, 2, facts->machine.interfaces[1].is_for_mpi = true)
    expect(cluster, FINDING_INTERFACE, WARNS, 3 * PER_NODE, "btl_tcp_if_include ib0");

    cluster = healthy(3);
    ON_NODES(cluster, 2, 2, PUT(facts->machine.interfaces[0].name, "eth0"))
    expect(cluster, FINDING_INTERFACE, WARNS, PER_NODE, "different networks");

    cluster = healthy(1);
    ON_NODES(cluster, 0, 0, facts->machine.interfaces[0].is_loopback = true)
    expect_silence(cluster);
}

static void a_port_is_compared_with_its_namesakes(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2);
    ON_NODES(cluster, 1, 1, facts->machine.ports[0].gbit_s = 200)
    expect(cluster, FINDING_PORT_HEALTH, FAILS, PER_NODE, "mlx5_0:1 runs at 200 Gb/s");

    // The same two adapters, numbered the other way round.
    cluster = healthy(3);
    ON_NODES(cluster, 1, 1, {
        facts->machine.ports[0] = (struct port){"mlx5_0:1", false, true, 10};
        facts->machine.ports[1] = (struct port){"mlx5_1:1", true, true, 400};
    })
    expect_silence(cluster);

    // One node with a spare port plugged in is no fault of all the others.
    cluster = healthy(64);
    ON_NODES(cluster, 5, 5, facts->machine.ports[1].is_active = true)
    expect_silence(cluster);

    cluster = healthy(3);
    ON_NODES(cluster, 0, 2, facts->machine.ports[0].is_wanted = false)
    ON_NODES(cluster, 1, 1, facts->machine.ports[0].gbit_s = 25)
    expect_silence(cluster);

    cluster = healthy(3);
    ON_NODES(cluster, 1, 1, facts->machine.port_count = 1)
    expect(cluster, FINDING_HARDWARE_MISMATCH, WARNS, PER_NODE, "RDMA ports");

    // The missing one is for storage.
    cluster = healthy(3);
    ON_NODES(cluster, 0, 2, facts->machine.ports[1].is_wanted = false)
    ON_NODES(cluster, 1, 1, facts->machine.port_count = 1)
    expect_silence(cluster);

    // Most nodes are faulty, each in its own way.
    cluster = healthy(3);
    ON_NODES(cluster, 0, 1, facts->machine.ports[0].gbit_s = rank < PER_NODE ? 100 : 200)
    expect(cluster, FINDING_PORT_HEALTH, FAILS, 2 * PER_NODE, "its peers run at 400");

    // An older generation of node.
    cluster = healthy(3);
    ON_NODES(cluster, 0, 0, PUT(facts->device.name, "A100"); facts->machine.ports[0].gbit_s = 200)
    expect(cluster, FINDING_HARDWARE_MISMATCH, WARNS, PER_NODE, "A100");
}

static void sockets_are_a_fault_only_between_nodes_with_rdma(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(64);
    ON_NODES(cluster, 3, 3,
             gpu_facts(facts)->nccl = (struct nccl_choice){"Socket", "No device found."})
    expect(cluster, FINDING_SOCKET_FALLBACK, FAILS, PER_NODE, "No device found.");

    cluster = healthy(2);
    ON_NODES(cluster, 0, 1, {
        PUT(gpu_facts(facts)->nccl.network, "Socket");
        PUT(gpu_facts(facts)->plugin_error, "libfabric.so.1: cannot open");
        facts->machine.port_count = 0;
    })
    expect(cluster, FINDING_SOCKET_FALLBACK, WARNS, 2 * PER_NODE, "libfabric.so.1");

    cluster = healthy(2);
    ON_NODES(cluster, 0, 1, PUT(gpu_facts(facts)->nccl.network, "Socket");
             set(facts, "NCCL_NET", "socket"))
    expect_silence(cluster);

    cluster = healthy(1);
    ON_NODES(cluster, 0, 0, PUT(gpu_facts(facts)->nccl.network, "Socket"))
    ON_NODES(cluster, 0, 0, facts->machine.memlock = LIMIT_FINITE)
    expect_silence(cluster);
}

static void bind_to(struct facts *facts, uint64_t mask, int cpus, int of)
{
    facts->machine.affinity = (struct affinity){.mask_hash = mask,
                                                .cpus = cpus,
                                                .is_one_core = cpus <= 2,
                                                .permitted_cpus = of,
                                                .online_cpus = of};
}

static void a_binding_is_at_fault_only_if_the_machine_had_more(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2);
    ON_NODES(cluster, 1, 1, bind_to(facts, (uint64_t)rank, 2, 96))
    expect(cluster, FINDING_CPU_BINDING, WARNS, PER_NODE, "--cpus-per-task=12");

    cluster = healthy(2);
    ON_NODES(cluster, 1, 1, bind_to(facts, 7, 4, 96))
    expect(cluster, FINDING_CPU_BINDING, WARNS, PER_NODE, "8 ranks share 4 CPUs, of 96");

    cluster = healthy(4);
    ON_NODES(cluster, 0, 0, bind_to(facts, 7, 2, 2))                  // unbound, on a small machine
    ON_NODES(cluster, 1, 1, bind_to(facts, (uint64_t)rank % 2, 1, 2)) // spread over it evenly
    ON_NODES(cluster, 2, 2, bind_to(facts, (uint64_t)rank % 2, 48, 96)) // by socket
    ON_NODES(cluster, 3, 3, bind_to(facts, (uint64_t)rank, 12, 96))
    expect_silence(cluster);
}

static void links_are_counted_among_like_gpus(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(64);
    gpu_facts(&cluster->facts[300])->health.nvlinks = 17;
    expect(cluster, FINDING_DEVICE_HEALTH, FAILS, 1, "rank 300 (gpu38, GPU 4): it has 17 active");

    cluster = healthy(3);
    ON_NODES(cluster, 0, 0, PUT(facts->device.name, "A100"); gpu_facts(facts)->health.nvlinks = 12)
    expect(cluster, FINDING_HARDWARE_MISMATCH, WARNS, PER_NODE, "A100");

    cluster = healthy(1);
    gpu_facts(&cluster->facts[3])->health_after.nvlinks = 16;
    expect(cluster, FINDING_DEVICE_HEALTH, FAILS, 1, "from 18 to 16");

    cluster = healthy(1);
    gpu_facts(&cluster->facts[3])->health.uncorrected_errors = 2;
    gpu_facts(&cluster->facts[3])->health_after.uncorrected_errors = 2;
    expect(cluster, FINDING_DEVICE_HEALTH, FAILS, 1, "since it was last reset");
}

static void names_and_coverage(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(3);
    ON_NODES(cluster, 0, 2, set(facts, "NCCL_HOSTID", "head"))
    expect(cluster, FINDING_HOSTNAME, WARNS, 3 * PER_NODE, "NCCL_HOSTID=head");

    cluster = healthy(3);
    ON_NODES(cluster, 0, 2, PUT(facts->host, "10.0.0.%d", rank / PER_NODE))
    expect_silence(cluster);

    cluster = healthy(2);
    ON_NODES(cluster, 0, 1, facts->machine.slurm_job_nodes = 64)
    expect(cluster, FINDING_COVERAGE, WARNS, 0, "the other 62 went untested");
}

static void the_callers_own_devices_can_clash(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(1);
    ON_NODES(cluster, 0, 0, facts->assignment.is_callers = true;
             facts->device = cluster->facts->device)
    expect(cluster, FINDING_DUPLICATE_DEVICE, STOPS, PER_NODE, "current device");
}

static void what_real_sites_do_is_no_fault(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(3);
    PUT(cluster->record.mpi_library, "Open MPI v4.1.4");
    ON_NODES(cluster, 0, 2, {
        struct machine *machine = &facts->machine;
        machine->shm_bytes = 1 << 30;
        machine->shm_free_bytes = machine->shm_bytes - (32 << 20);
        PUT(machine->preloaded, "/lib/x86_64-linux-gnu/libtcmalloc.so.4, libsnoopy.so");
        PUT(facts->host, "gpu%d.a-region-far-away.c.a-project-with-a-long-name.internal",
            rank / PER_NODE);
        set(facts, "FI_CXI_DEVICE_NAME", facts->device.bus_id);
        machine->memlock = LIMIT_FINITE;
        machine->ports[0].is_wanted = false;
    })
    ON_NODES(cluster, 2, 2, set(facts, "NCCL_TEST_PORT_22_TCP", "tcp://10.0.0.9:22"))
    expect_silence(cluster);

    cluster = healthy(1);
    ON_NODES(cluster, 0, 0, facts->machine.network_stack = (uint64_t)rank + 1)
    expect_silence(cluster);

    // MIG slices, which MPI can use.
    cluster = healthy(1);
    cluster->doctor.library = &plain_mpi;
    ON_NODES(cluster, 0, 0, PUT(facts->device.bus_id, "0000:01:00.0");
             PUT(facts->device.uuid, "MIG-%d", rank))
    expect_silence(cluster);
}

static void their_neighbours_are(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(1);
    ON_NODES(cluster, 0, 0, facts->machine.shm_free_bytes = 100 << 20)
    expect(cluster, FINDING_SMALL_SHM, WARNS, PER_NODE, "8 GiB but is nearly full");

    cluster = healthy(1);
    PUT(cluster->facts[2].machine.preloaded, "libjemalloc.so, /opt/libtrace.so");
    expect(cluster, FINDING_PRELOAD, WARNS, 1, "GPU 2): /opt/libtrace.so.");
}

static void scattered_and_varied_faults_stay_one_short_message(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2048);
    ON_NODES(cluster, 0, 2047, {
        PUT(facts->obstacle.cause, "no GPU-%d", rank);
        PUT(facts->obstacle.remedy, "Unset it.");
    })
    expect(cluster, FINDING_NO_DEVICE, STOPS, 16384, "16379 more cases");

    cluster = healthy(256);
    ON_NODES(cluster, 0, 255, gpu_facts(facts)->health.remap_failed = rank % (2 * PER_NODE) == 3)
    expect(cluster, FINDING_DEVICE_HEALTH, FAILS, 128, ",...], 128 in all)");
}

static void the_summary_says_what_was_not_seen(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2);
    ON_NODES(cluster, 0, 1, facts->machine.node_devices = 16)
    gpu_facts(&cluster->facts[1])->health.is_read = false;
    gpu_facts(&cluster->facts[2])->health =
        (struct health){true, false, NONE, NONE, NONE, NONE, NONE, NONE};
    cluster->facts[3].machine.variables.is_partial = true;
    assert_true(examine(cluster));
    assert_string_equal(cluster->record.set_up_summary,
                        "16 distinct GPUs, of 32 installed; versions and settings agree; "
                        "some settings unread; health of 2 unknown");
    discard(cluster);
}

static void a_gaudi_is_never_called_a_gpu(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2);
    cluster->doctor.library = &hccl_library;
    cluster->record.terms = gaudi_rules.terms;
    cluster->doctor.vendor = &gaudi_rules;
    ON_NODES(cluster, 0, 1, {
        PUT(facts->host, "node%d", rank / PER_NODE);
        PUT(facts->visibility, "HABANA_VISIBLE_MODULES=0,1");
        PUT(facts->device.uuid, "module-%d", rank);
        PUT(facts->device.bus_id, "0000:01:00.0");
        facts->assignment.visible = 2;
        facts->machine.affinity.is_far = true;
    })
    assert_false(examine(cluster));
    assert_int_equal(cluster->record.finding_count, 3);
    for (int i = 0; i < cluster->record.finding_count; i++) {
        const struct finding *finding = &cluster->record.findings[i];
        assert_null(strcasestr(finding->message, "gpu"));
        assert_null(strcasestr(finding->remedy, "gpu"));
        assert_null(strstr(finding->message, "MIG"));
    }
    discard(cluster);
}

static void the_facts_stay_small(void **state)
{
    (void)state;
    assert_in_range(sizeof(struct facts), 0, 12 << 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_cluster_is_silent_at_any_size),
        cmocka_unit_test(unknown_facts_are_neither_odd_nor_at_fault),
        cmocka_unit_test(the_odd_version_comes_first_and_hosts_are_folded),
        cmocka_unit_test(only_some_versions_stop_the_run),
        cmocka_unit_test(a_waiver_lets_the_run_go_on),
        cmocka_unit_test(a_fault_shared_by_512_ranks_is_one_message),
        cmocka_unit_test(settings_are_compared_without_showing_secrets),
        cmocka_unit_test(interfaces_are_judged_by_their_addresses),
        cmocka_unit_test(a_port_is_compared_with_its_namesakes),
        cmocka_unit_test(sockets_are_a_fault_only_between_nodes_with_rdma),
        cmocka_unit_test(a_binding_is_at_fault_only_if_the_machine_had_more),
        cmocka_unit_test(links_are_counted_among_like_gpus),
        cmocka_unit_test(names_and_coverage),
        cmocka_unit_test(the_callers_own_devices_can_clash),
        cmocka_unit_test(what_real_sites_do_is_no_fault),
        cmocka_unit_test(their_neighbours_are),
        cmocka_unit_test(scattered_and_varied_faults_stay_one_short_message),
        cmocka_unit_test(the_summary_says_what_was_not_seen),
        cmocka_unit_test(a_gaudi_is_never_called_a_gpu),
        cmocka_unit_test(the_facts_stay_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
