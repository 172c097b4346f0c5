// The rules on ports, their counters and addresses, and their place in the node.
#include "synthetic_facts.h"

static int counter_named(const char *name)
{
    for (int i = 0; i < PORT_COUNTERS; i++)
        if (strcmp(basename(port_counters[i].file), name) == 0)
            return i;
    fail_msg("no counter %s", name);
    return 0;
}

static void count(struct facts *facts, const char *port, unsigned uses, const char *counter,
                  int64_t first, int64_t last, double seconds)
{
    struct port_reading before = {.uses = uses};
    PUT(before.port, "%s", port);
    struct port_reading after = before;
    before.values[counter_named(counter)] = first;
    after.values[counter_named(counter)] = last;
    facts->port_errors.seconds = seconds;
    port_errors_compare(&facts->port_errors, &before, &after);
}

static void growth_is_held_to_the_published_limits(void **state)
{
    (void)state;
    static const struct {
        const char *counter;
        int64_t first, last;
        double seconds;
        enum growth_kind kind;
    } CASES[] = {
        {"symbol_error", 900, 1020, 2, GROWTH_WITHIN_LIMIT},
        {"symbol_error", 900, 1021, 2, GROWTH_PAST_LIMIT},
        {"symbol_error", 0, 1200, 36000, GROWTH_WITHIN_LIMIT},
        {"symbol_error", 0, 65535, 60, GROWTH_PAST_LIMIT},
        {"symbol_error", 65530, 65535, 60, GROWTH_UNKNOWN},
        {"symbol_error", 65535, 65535, 60, GROWTH_UNKNOWN},
        {"symbol_error", 9000, 500, 60, GROWTH_UNKNOWN},
        {"symbol_error", NONE, 9000, 60, GROWTH_UNKNOWN},
        {"symbol_error", 9000, NONE, 60, GROWTH_UNKNOWN},
        {"link_error_recovery", 0, 5, 10, GROWTH_WITHIN_LIMIT},
        {"link_error_recovery", 0, 6, 10, GROWTH_PAST_LIMIT},
        {"local_link_integrity_errors", 3, 4, 86400, GROWTH_PAST_LIMIT},
        {"link_downed", 255, 255, 60, GROWTH_UNKNOWN},
        {"rx_crc_errors", INT64_C(1) << 40, (INT64_C(1) << 40) + 601, 60, GROWTH_PAST_LIMIT},
        {"rx_crc_errors", 0, 600, 60, GROWTH_WITHIN_LIMIT},
        {"carrier_changes", 2, 4, 60, GROWTH_WITHIN_LIMIT},
        {"carrier_changes", 2, 6, 86400, GROWTH_PAST_LIMIT},
    };
    struct facts *facts = NEW_ARRAY(struct facts, 1);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        facts->port_errors = (struct port_errors){0};
        count(facts, "port", USED_FOR_RDMA, CASES[i].counter, CASES[i].first, CASES[i].last,
              CASES[i].seconds);
        if (facts->port_errors.count != 1 || facts->port_errors.changes[0].kind != CASES[i].kind)
            fail_msg("case %zu", i);
    }
    free(facts);
}

static void errors_name_the_node_of_a_port_in_use(void **state)
{
    (void)state;
    // One rank's port, behind more traces than are kept.
    struct cluster *cluster = healthy(64);
    for (int i = 0; i < 2 * MOST_COUNTER_CHANGES; i++)
        count(&cluster->facts[19], label_count(i).chars, USED_FOR_RDMA, "symbol_error", 0, 1, 60);
    count(&cluster->facts[19], "mlx5_3:1", USED_FOR_RDMA, "symbol_error", 7, 507, 60);
    expect(cluster, FINDING_LOSSY_LINK, FAILS, PER_NODE,
           "On ranks 16-23 (gpu03): symbol_error of mlx5_3:1 grew by 500 in 60 s.");

    // Its ranks read it at different moments.
    cluster = healthy(2);
    ON_NODES(cluster, 1, 1,
             count(facts, "mlx5_0:1", USED_FOR_RDMA, "port_rcv_errors", rank, 65535, 9))
    expect(cluster, FINDING_LOSSY_LINK, FAILS, PER_NODE,
           "(gpu02): port_rcv_errors of mlx5_0:1 grew by at least 65527 in 9 s.");

    cluster = healthy(3);
    ON_NODES(cluster, 0, 0, count(facts, "mlx5_1:1", 0, "symbol_error", 0, 9000, 60))
    ON_NODES(cluster, 1, 1, count(facts, "eth0", USED_FOR_TCP, "rx_crc_errors", 0, 9000, 60))
    ON_NODES(cluster, 2, 2, count(facts, "mlx5_0:1", USED_FOR_RDMA, "symbol_error", 9000, 0, 60))
    expect_silence(cluster);

    cluster = healthy(1);
    ON_NODES(cluster, 0, 0, count(facts, "mlx5_0:1", USED_FOR_RDMA, "symbol_error", 0, 9000, 60))
    expect_silence(cluster);

    cluster = healthy(4);
    ON_NODES(cluster, 0, 2, count(facts, "eth2", USED_FOR_RDMA, "rx_crc_errors", 0, 9000, 60))
    expect(cluster, FINDING_LOSSY_LINK, FAILS, 0, "most nodes");

    cluster = healthy(3);
    ON_NODES(cluster, 1, 1, facts->dropped_ports = 1)
    expect(cluster, FINDING_PORT_HEALTH, FAILS, PER_NODE, "mlx5_0:1 is down");
}

static void a_flap_names_its_node_unless_most_have_one(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(4);
    ON_NODES(cluster, 2, 2, count(facts, "mlx5_0:1", USED_FOR_RDMA, "link_downed", 2, 3, 60))
    expect(cluster, FINDING_PORT_HEALTH, FAILS, PER_NODE,
           "(gpu03): link_downed of mlx5_0:1 grew by 1");

    cluster = healthy(4); // their switch restarted
    ON_NODES(cluster, 0, 3, count(facts, "mlx5_0:1", USED_FOR_RDMA, "link_downed", 2, 3, 60))
    expect(cluster, FINDING_PORT_HEALTH, FAILS, 0, "most nodes went down");

    cluster = healthy(3); // one node, whose ranks each saw another port go
    cluster->facts[8].dropped_ports = 1;
    cluster->facts[9].dropped_ports = 2;
    expect(cluster, FINDING_PORT_HEALTH, FAILS, 2, "(gpu02, GPU 1): mlx5_1:1 is down");
}

static void a_lone_node_answers_for_its_own_ports(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(1);
    cluster->record.loopback = true;
    ON_NODES(cluster, 0, 0, gpu_facts(facts)->nccl.paths = PATH_NETWORK;
             count(facts, "mlx5_0:1", USED_FOR_RDMA, "symbol_error", 0, 9000, 60))
    expect(cluster, FINDING_LOSSY_LINK, FAILS, PER_NODE, "symbol_error of mlx5_0:1 grew by 9000");
}

static void await_manager(struct facts *facts, int port, float gbit_s)
{
    facts->machine.ports[port].is_active = false;
    facts->machine.ports[port].awaits_manager = true;
    facts->machine.ports[port].gbit_s = gbit_s;
}

static void a_missing_subnet_manager_is_no_nodes_fault(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(4);
    ON_NODES(cluster, 0, 3, await_manager(facts, 0, 400))
    expect(cluster, FINDING_PORT_HEALTH, FAILS, 0, "opensm");

    cluster = healthy(4);
    ON_NODES(cluster, 3, 3, await_manager(facts, 0, 400))
    expect(cluster, FINDING_PORT_HEALTH, FAILS, PER_NODE, "mlx5_0:1 is in INIT");

    // A slower port for storage is left.
    cluster = healthy(4);
    ON_NODES(cluster, 0, 3, await_manager(facts, 0, 400); facts->machine.ports[1].is_active = true)
    expect(cluster, FINDING_PORT_HEALTH, WARNS, 0, "opensm");

    cluster = healthy(4);
    ON_NODES(cluster, 0, 3, await_manager(facts, 1, 400))
    expect_silence(cluster);

    cluster = healthy(4);
    ON_NODES(cluster, 0, 3, await_manager(facts, 0, 400); facts->shuns_rdma = true)
    expect_silence(cluster);

    cluster = healthy(1);
    ON_NODES(cluster, 0, 0, await_manager(facts, 0, 400))
    expect_silence(cluster);
}

// As with soft-RoCE, where no port has a namesake on another node.
static struct cluster *with_own_port_names(int nodes)
{
    struct cluster *cluster = healthy(nodes);
    ON_NODES(cluster, 0, nodes - 1, facts->machine.port_count = 1;
             PUT(facts->machine.ports[0].name, "rxe%d:1", rank / PER_NODE + 1))
    return cluster;
}

static void a_node_without_rdma_needs_no_namesake(void **state)
{
    (void)state;
    struct cluster *cluster = with_own_port_names(2);
    ON_NODES(cluster, 1, 1, facts->machine.ports[0].is_active = false)
    expect(cluster, FINDING_PORT_HEALTH, FAILS, PER_NODE,
           "(gpu02): rxe2:1 is down, and the node's peers have 400 Gb/s in all");

    cluster = with_own_port_names(3);
    ON_NODES(cluster, 1, 1, facts->machine.ports[0].gbit_s = 100) // another model of adapter
    expect_silence(cluster);

    cluster = with_own_port_names(3);
    ON_NODES(cluster, 1, 2, facts->machine.ports[0].is_active = false)
    expect_silence(cluster);

    cluster = with_own_port_names(2);
    ON_NODES(cluster, 0, 1, facts->shuns_rdma = true;
             facts->machine.ports[0].is_active = rank < PER_NODE)
    expect_silence(cluster);
}

static struct cluster *on_ob1(const char *setting, bool is_from_file)
{
    struct cluster *cluster = healthy(2);
    cluster->doctor.library = &plain_mpi;
    ON_NODES(cluster, 0, 1, PUT(facts->pml, "ob1"); variables_add(
                 &facts->machine.variables, &plain_mpi, "OMPI_MCA_pml", setting, is_from_file))
    return cluster;
}

static void a_packages_file_does_not_choose_tcp_for_the_user(void **state)
{
    (void)state;
    expect(on_ob1("^ucx", true), FINDING_SLOW_PATH, WARNS, 0, "file sets pml = ^ucx");
    expect_silence(on_ob1("^ucx", false));
    expect_silence(on_ob1("ob1", true));
}

static void mistype_adapters(struct facts *facts)
{
    set(facts, "NCCL_IB_HCA", "mlx9");
    facts->machine.ports[0].is_wanted = facts->machine.ports[1].is_wanted = false;
}

static void settings_that_name_nothing(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2);
    ON_NODES(cluster, 0, 1, mistype_adapters(facts); PUT(gpu_facts(facts)->nccl.network, "Socket"))
    expect(cluster, FINDING_SOCKET_FALLBACK, FAILS, 2 * PER_NODE,
           "NCCL_IB_HCA=mlx9, and the node has mlx5_0:1.");

    cluster = healthy(2);
    ON_NODES(cluster, 0, 1, mistype_adapters(facts);
             PUT(facts->software[SOFTWARE_PLUGIN].path, "/opt/libnccl-net-ofi.so"))
    expect_silence(cluster);

    cluster = healthy(1);
    ON_NODES(cluster, 0, 0, mistype_adapters(facts))
    expect_silence(cluster);

    cluster = healthy(3);
    ON_NODES(
        cluster, 0, 2,
        set(facts, "NCCL_TOPO_FILE", rank < PER_NODE ? "/absent.xml" : SOURCE_ROOT "/README.md"))
    expect(cluster, FINDING_SLOW_PATH, WARNS, PER_NODE, "NCCL_TOPO_FILE=/absent.xml");
}

// Node N has 10.0.S.N/24, where S is its entry in `subnets`.
static struct cluster *roce(const char *subnets, bool is_routed)
{
    int nodes = (int)strlen(subnets);
    struct cluster *cluster = healthy(nodes);
    ON_NODES(cluster, 0, nodes - 1, {
        uint32_t node = (uint32_t)rank / PER_NODE, subnet = (uint32_t)(subnets[node] - '0');
        facts->machine.ports[0].gid = (struct gid){GID_V2_IPV4, is_routed ? 0 : 24, 3, 3,
                                                   10U << 24 | subnet << 8 | (node + 1)};
    })
    return cluster;
}

static void roce_addresses_must_reach_each_other(void **state)
{
    (void)state;
    expect_silence(roce("1111", false));
    expect_silence(roce("1234", true));
    expect_silence(roce("1", false));
    expect(roce("1121", false), FINDING_INTERFACE, WARNS, PER_NODE, "10.0.2.3/24 and no gateway");
    expect(roce("1122", false), FINDING_INTERFACE, WARNS, 0, "holds 2 of the 4 nodes");

    struct cluster *halves = roce("123", false);
    ON_NODES(halves, 2, 2, facts->machine.ports[0].gid = (struct gid){0})
    expect(halves, FINDING_INTERFACE, WARNS, 0, "holds 1 of the 2 nodes");

    const struct gid unaddressed = {GID_V1_LINK_LOCAL, .best_index = NONE};
    struct cluster *cluster = roce("11", false);
    ON_NODES(cluster, 0, 0, facts->machine.ports[0].gid = unaddressed)
    expect(cluster, FINDING_INTERFACE, WARNS, PER_NODE,
           "(gpu01): GID 0 of mlx5_0:1 is link-local RoCE v1 where its peers have IPv4 RoCE v2, "
           "and the port has no IPv4 address");

    cluster = roce("111", false);
    ON_NODES(cluster, 0, 2, facts->machine.ports[0].gid = unaddressed)
    expect_silence(cluster);

    cluster = roce("112", false);
    ON_NODES(cluster, 0, 2, facts->shuns_rdma = true)
    expect_silence(cluster);
}

static void use_link_local(struct facts *facts, int node)
{
    facts->machine.interfaces[0].is_link_local = true;
    PUT(facts->machine.interfaces[0].address, "169.254.0.%d", node);
}

static void a_link_local_address_is_wrong_beside_a_better_one(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(3);
    ON_NODES(cluster, 1, 1, use_link_local(facts, 7))
    expect(cluster, FINDING_INTERFACE, WARNS, PER_NODE, "ib0, with the address 169.254.0.7");

    cluster = healthy(2);
    ON_NODES(cluster, 0, 1, use_link_local(facts, rank / PER_NODE))
    expect_silence(cluster);

    for (int is_named = 0; is_named < 2; is_named++) {
        cluster = healthy(2);
        ON_NODES(cluster, 0, 1, {
            use_link_local(facts, rank / PER_NODE);
            facts->machine.interfaces[1] = (struct interface){"eth0", .is_running = true};
            PUT(facts->machine.interfaces[1].address, "10.0.0.%d", rank / PER_NODE);
            set(facts, "NCCL_SOCKET_IFNAME", is_named ? "ib0" : "^lo");
        })
        if (is_named)
            expect_silence(cluster);
        else
            expect(cluster, FINDING_INTERFACE, WARNS, 2 * PER_NODE, "NCCL_SOCKET_IFNAME=eth0");
    }
}

static void a_name_on_the_loopback_matters_until_mpi_has_worked(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(2);
    ON_NODES(cluster, 0, 1, PUT(facts->machine.host_loopback, "127.0.1.1"))
    rules_foresee_mpi_interface(&cluster->facts->machine, &cluster->record);
    assert_int_equal(cluster->record.finding_count, 1);
    rules_drop_foresight(&cluster->record);
    expect_silence(cluster);

    cluster = healthy(1);
    cluster->doctor.is_alone = true;
    ON_NODES(cluster, 0, 0, PUT(facts->machine.host_loopback, "127.0.1.1"))
    expect(cluster, FINDING_INTERFACE, WARNS, 0, "resolves to 127.0.1.1");
}

static void a_nic_is_far_only_where_its_peers_are_near(void **state)
{
    (void)state;
    struct cluster *cluster = healthy(4);
    cluster->facts[13].machine.locality.nic = ON_OTHER_CPU;
    expect(cluster, FINDING_HARDWARE_MISMATCH, WARNS, 1, "rank 13 (gpu02, GPU 5): the nearest");

    // By design, on every node, and in another make of node.
    cluster = healthy(4);
    ON_NODES(cluster, 0, 2, facts->machine.locality.nic -= rank % PER_NODE == 5)
    ON_NODES(cluster, 3, 3, facts->machine.locality.nic = ON_SAME_CPU;
             PUT(facts->machine.cpu_model, "another"))
    expect_silence(cluster);

    cluster = healthy(1);
    cluster->doctor.is_alone = true;
    ON_NODES(cluster, 0, 0, facts->machine.locality.nic -= rank % 2)
    expect_silence(cluster);
}

static void acs_matters_only_on_a_path_in_use(void **state)
{
    (void)state;
    for (int nvlinks = 0; nvlinks < 2; nvlinks++) {
        struct cluster *cluster = healthy(1);
        ON_NODES(cluster, 0, 0, {
            struct gpu_facts *gpu = gpu_facts(facts);
            PUT(facts->machine.locality.to_devices.acs_port, "0000:19:04.0");
            facts->machine.locality.to_nic.is_translated = gpu->has_gpudirect = true;
            gpu->nccl.paths = PATH_PEER_TO_PEER;
            gpu->health.nvlinks = gpu->health_after.nvlinks = nvlinks;
        })
        if (nvlinks)
            expect_silence(cluster);
        else
            expect(cluster, FINDING_SLOW_PATH, WARNS, 0, "switch port 0000:19:04.0");
    }
    struct cluster *cluster = healthy(3);
    ON_NODES(cluster, 0, 0,
             facts->machine.locality.to_nic.is_translated = gpu_facts(facts)->has_gpudirect = true)
    expect(cluster, FINDING_SLOW_PATH, WARNS, PER_NODE, "iommu=pt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growth_is_held_to_the_published_limits),
        cmocka_unit_test(errors_name_the_node_of_a_port_in_use),
        cmocka_unit_test(a_flap_names_its_node_unless_most_have_one),
        cmocka_unit_test(a_lone_node_answers_for_its_own_ports),
        cmocka_unit_test(a_missing_subnet_manager_is_no_nodes_fault),
        cmocka_unit_test(a_node_without_rdma_needs_no_namesake),
        cmocka_unit_test(a_packages_file_does_not_choose_tcp_for_the_user),
        cmocka_unit_test(settings_that_name_nothing),
        cmocka_unit_test(roce_addresses_must_reach_each_other),
        cmocka_unit_test(a_link_local_address_is_wrong_beside_a_better_one),
        cmocka_unit_test(a_name_on_the_loopback_matters_until_mpi_has_worked),
        cmocka_unit_test(a_nic_is_far_only_where_its_peers_are_near),
        cmocka_unit_test(acs_matters_only_on_a_path_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
