// Learning the switches from a file, from Slurm's addresses and from NVLink cliques.
#include "topology/model/hostlist.h"
#include "topology/model/topology.h"
#include "verdicts.h"

enum { RANKS_PER_NODE = 2, STRIDE = 96 };

static const char TWO_LEAVES[] = "top(a:n1,n2 b:n3,n4)";

static struct record record;

// Nodes n1, n2... with their ranks dealt out in turn.
static void start_job(int nodes)
{
    record_free(&record);
    record_set_rank_count(&record, nodes * RANKS_PER_NODE);
    record.nodes = nodes;
    for (int rank = 0; rank < record.rank_count; rank++) {
        record.ranks[rank].node = rank % nodes;
        record.ranks[rank].local_rank = rank / nodes;
        PUT(record.ranks[rank].host, "n%d", rank % nodes + 1);
    }
}

// Only a walk through the tree can be drawn like this. Frees the topology.
static void assert_tree(struct topology *topology, const char *expected)
{
    topology_record(topology, &record);
    topology_free(topology);
    struct text tree = {0};
    for (int i = 0; i < record.switch_count; i++) {
        assert_true(isnan(record.switches[i].uplink_gb_s));
        assert_int_equal(record.switches[i].status, LINK_NOT_JUDGED);
        text_add(&tree, "%s", record.switches[i].name);
        for (int node = 0, shown = 0; node < record.nodes; node++) {
            assert_int_equal(record.ranks[node].leaf, record.ranks[node + record.nodes].leaf);
            if (record.ranks[node].leaf == i)
                text_add(&tree, "%sn%d", shown++ ? "," : ":", node + 1);
        }
        bool is_last = i + 1 == record.switch_count;
        int next_parent = is_last ? NONE : record.switches[i + 1].parent;
        for (int at = record.switches[i].parent; at > next_parent; at = record.switches[at].parent)
            text_add(&tree, ")");
        text_add(&tree, "%s", is_last ? "" : next_parent == i ? "(" : " ");
    }
    assert_string_equal(text_chars(&tree), expected);
    text_free(&tree);
}

// `expected` is the tree, or else the start of the complaint, from its colon on.
static void assert_job_reads(const char *file, const char *expected)
{
    struct topology topology = {0};
    struct text problem = {0};
    if (topology_read(&topology, "t", file, strlen(file), &problem) &&
        topology_find_nodes(&topology, &record, &problem))
        assert_tree(&topology, expected);
    else if (*expected != ':' || strncmp(problem.chars + 1, expected, strlen(expected)) != 0)
        fail_msg("wanted \"%s\", and got: %s", expected, problem.chars);
    topology_free(&topology);
    text_free(&problem);
}

static void assert_files(const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        start_job(4);
        assert_job_reads(cases[i][0], cases[i][1]);
    }
}

static bool add_name(void *names, const char *name)
{
    text_add(names, "%s ", name);
    return true;
}

static void test_host_lists_expand_as_in_slurm(void **state)
{
    (void)state;
    static const char LIST[] = "a,g[08-10,7],r[1-2]n[3,5-6]-ib,,[9-10]";
    int64_t count = 0;
    struct text names = {0};
    assert_null(hostlist_count(LIST, &count));
    assert_int_equal(count, 13);
    assert_true(hostlist_each(LIST, add_name, &names));
    assert_string_equal(names.chars,
                        "a g08 g09 g10 g7 r1n3-ib r1n5-ib r1n6-ib r2n3-ib r2n5-ib r2n6-ib 9 10 ");
    text_free(&names);
}

static void test_a_file_gives_one_tree_however_it_is_written(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=top Switches=a,b\n",
         TWO_LEAVES},
        {"\ufeff# caf\u00e9\r\n\r\nSWITCHNAME=top switches=b,a,c # "
         "all\r\nswitchname=b\tNODES=N3,n4 "
         "LinkSpeed=9\r\n  SwitchName = a Nodes = \"n1 n2\"\r\nSwitchName=c Nodes=x[1-9]",
         TWO_LEAVES},
        {"SwitchName=a \\\n  Nodes=n1,\\  # first\n  n2,n2\nSwitchName=b Nodes=n[3, \\\n4],\n"
         "SwitchName=spare\nSwitchName=e Nodes= LinkSpeed=1\nSwitchName=top Switches=a,\\\nb\\",
         TWO_LEAVES},
        {"SwitchName=a Level=0 LinkSpeed=1 Nodes=n[1-2]\nSwitchName=b Level=0 LinkSpeed=1 "
         "Nodes=n[3-4]\nSwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-4] Switches=a,b\n",
         TWO_LEAVES},
        {"BlockName=a Nodes=n[1,3]\nBlockName=b Nodes=n[2,4]\nBlockSizes=2,4\n", "a:n1,n3 b:n2,n4"},
        {"BlockName=a BlockIndex=0 Nodes=n[1-3] BlockSize=2\nBlockName=b BlockIndex=1 Nodes=n4 "
         "BlockSize=2\nAggregatedBlock=a,b BlockIndex=2 Nodes=n[1-4] BlockSize=4\n",
         "a:n1,n2,n3 b:n4"},
    };
    assert_files(CASES, COUNT_OF(CASES));
}

#define FOUR_LEAVES                                                                          \
    "SwitchName=l1 Nodes=n1\nSwitchName=l2 Nodes=n2\nSwitchName=l3 Nodes=n3\nSwitchName=l4 " \
    "Nodes=n4\n"

static void test_rails_and_fat_trees_become_a_tree(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"SwitchName=l0 Nodes=n[1-2]\nSwitchName=l1 Nodes=n[1-2]\nSwitchName=l2 Nodes=n[3-4]\n"
         "SwitchName=l3 Nodes=n[3-4]\nSwitchName=s0 Switches=l[0,2]\nSwitchName=s1 Switches=l[1,3]",
         "s[0-1](l[0-1]:n1,n2 l[2-3]:n3,n4)"},
        {"SwitchName=eth Nodes=n[1-4]\nSwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]",
         "a,eth:n1,n2 b,eth:n3,n4"},
        {FOUR_LEAVES "SwitchName=s1 Switches=l[1-2]\nSwitchName=s2 Switches=l[3-4]\n"
                     "SwitchName=s3 Switches=l[2-3]",
         "s[1-3](l1:n1 l2:n2 l3:n3 l4:n4)"},
        {FOUR_LEAVES
         "SwitchName=c1 Switches=p[1-3]\nSwitchName=c2 Switches=p[1-3]\nSwitchName=p1 "
         "Switches=l[1,3]\nSwitchName=p2 Switches=l[1,3]\nSwitchName=p3 Switches=l[2,4]",
         "c[1-2](p[1-2](l1:n1 l3:n3) p3(l2:n2 l4:n4))"},
        {FOUR_LEAVES "SwitchName=top Switches=mid,l[1-3]\nSwitchName=mid Switches=l[1,3]",
         "top(mid(l1:n1 l3:n3) l2:n2) l4:n4"},
    };
    assert_files(CASES, COUNT_OF(CASES));
}

static void test_a_bad_file_gets_its_line_and_the_cause(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"# nothing\n", ": has no line with a SwitchName"},
        {"\nSwitchName=a \\\nNodes=n1\nn2\n", ":4: 'n2' is not like"},
        {"SwitchName=a\nNodes=n[1-4]", ":2: has no SwitchName"},
        {"SwitchName=a Node=n[1-4]", ":1: 'Node' is no key"},
        {"SwitchName=a Nodes n[1-4]", ":1: 'a Nodes n[1-4]' is not one name"},
        {"SwitchName=a,Nodes=n[1-4]", ":1: 'a,Nodes' stands between two ="},
        {"SwitchName= Nodes=n[1-4]", ":1: '' is not one name"},
        {"SwitchName=a Nodes=n1 Nodes=n2", ":1: Nodes is given twice"},
        {"SwitchName=a Nodes=n1 Switches=b", ":1: a has both"},
        {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2", ":2: a is already defined on line 1"},
        {"SwitchName=a Nodes=n[1-4]\nSwitchName=t Switches=a,b", ":2: 'b' is among the Switches"},
        {"SwitchName=a Switches=b\nSwitchName=b Switches=a",
         ":2: the switches below b form a loop"},
        {"SwitchName=a Nodes=n[1-4", ":1: 'n[1-4' has a [ with no ]"},
        {"SwitchName=a Nodes=n1-4]", ":1: 'n1-4]' has a ] with no ["},
        {"SwitchName=a Nodes=n[4-1]", ":1: 'n[4-1]' has a range that runs backwards"},
        {"SwitchName=a Nodes=n[a-d]", ":1: 'n[a-d]' has brackets that hold"},
        {"SwitchName=a Nodes=n[0-99999999999]", ":1: 'n[0-99999999999]' brings the names"},
        {"SwitchName=a Nodes=[0-999][0-999][0-9]", ":1: '[0-999][0-999][0-9]' brings the names"},
        {"BlockName=a Nodes=n[1-1500000]\nBlockName=b Nodes=m[1-1500000]", ":2: 'm[1-1500000]' br"},
        {"include /etc/slurm/racks.conf", ":1: Include is not followed"},
        {"---\n- topology: ib\n", ":1: topology.yaml cannot be read"},
        {"RingName=r Nodes=n[1-4]", ":1: 'RingName' is no key"},
        {"SwitchName=a Nodes=n[1,4],n0[2-3]", ": lacks 2 of this job's 4 nodes: n[2-3]."},
    };
    assert_files(CASES, COUNT_OF(CASES));
}

static void test_a_node_is_found_by_its_best_name_of_its_own(void **state)
{
    (void)state;
    static const char *const NAMES[][2] = {
        {"gpu1", "n1"}, {"n1", "x.site"}, {"leaked", "n3.site"}, {"leaked", "n4.site"}};
    start_job(4);
    for (int node = 0; node < 4; node++) {
        PUT(record.ranks[node].slurm_node, "%s", NAMES[node][0]);
        PUT(record.ranks[node].host, "%s", NAMES[node][1]);
    }
    assert_job_reads("BlockName=a Nodes=gpu1,leaked,x,n3\nBlockName=b Nodes=n1,n3.site,n4",
                     "a:n1 b:n2,n3,n4");
    start_job(2);
    PUT(record.ranks[0].host, "n.east");
    PUT(record.ranks[1].host, "n.west");
    assert_job_reads("BlockName=a Nodes=n", ": lacks 2 of this job's 2 nodes: n.east,n.west.");
}

static void test_slurms_addresses_give_the_same_trees(void **state)
{
    (void)state;
#define TREE "switch.switch.node "
    static const struct {
        char addresses[3][STRIDE];
        const char *tree, *note;
    } CASES[] = {
        {{TREE "top.a.n1", TREE "top.b.n2", " top.a.n3"}, "top(a:n1,n3 b:n2)"},
        {{TREE "s[1-2].l[0-1].n1", TREE "s[2-3].l[2-3].n2", TREE ".l4.n3"},
         "s[1-3](l[0-1]:n1 l[2-3]:n2) l4:n3"},
        {{" t.m.a.n1", " t..b.n2", " t.m.c.n3"}, "t(m(a:n1 c:n3) b:n2)"},
        {{"block.node b.1.n1", "block.node b.1.n2", "block.node b2.n3"}, "b.1:n1,n2 b2:n3"},
        {{TREE "t.a.n1", "", TREE "t.a.n3"}, "", "n2 has none"},
        {{TREE "t.a.n1", TREE "t.a.n1", TREE "t.a.n1"}, "", "n2 has one that does not end in"},
        {{TREE "..n1"}, "", "n1 is under no switch"},
        {{TREE "t.a.b.n1"}, "", "a dot in its name"},
        {{"ring:position.node r0:2.n1"}, "", "n1 is in a ring"},
        {{TREE "t.a.n1", TREE "a.t.n2", TREE "t.a.n3"}, "", "the nodes disagree"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct topology topology = {0};
        start_job(3);
        topology_from_addresses(&topology, &record, (const char *)CASES[i].addresses, STRIDE);
        assert_tree(&topology, CASES[i].tree);
        assert_int_equal(record.note_count, CASES[i].note != NULL);
        if (CASES[i].note)
            assert_mentions(record.notes[0].text, CASES[i].note);
    }
}

// A letter for each rank's clique, and a digit for its domain; a dash for none.
static void test_cliques_that_span_nodes_are_domains_and_stand_in_for_leaves(void **state)
{
    (void)state;
    static const char *const CASES[][4] = {
        {"yxyxyxyx", "01010101", "nvlink-y:n1,n3 nvlink-x:n2,n4"},
        {"yxxxyxxx", "-000-000", "nvlink-y:n1 nvlink-x:n2,n3,n4"},
        {"abcdabcd", "--------", ""},
        {"xxx-xxx-", "000-000-", ""},
        {"xxyyxxyx", "00110010", ""},
        {"xxyyxxyy", "00110011", "a:n1,n2,n3,n4", "SwitchName=a Nodes=n[1-4]"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        start_job(4);
        for (int rank = 0; rank < record.rank_count; rank++) {
            record.ranks[rank].device.is_present = CASES[i][0][rank] != '-';
            record.ranks[rank].device.clique[0] = CASES[i][0][rank];
        }
        if (CASES[i][3])
            assert_job_reads(CASES[i][3], CASES[i][2]);
        else
            assert_tree(&(struct topology){0}, CASES[i][2]);
        for (int rank = 0; rank < record.rank_count; rank++)
            assert_int_equal(record.ranks[rank].domain,
                             CASES[i][1][rank] == '-' ? NONE : CASES[i][1][rank] - '0');
    }
}

static void test_131072_ranks_on_rails_with_long_names(void **state)
{
    (void)state;
    enum { NODES = 65536, PER_LEAF = 32, RAILS = 4, GROUPS = NODES / PER_LEAF };
    static const char STEM[] = "a-name-so-long-that-four-do-not-fit";
    struct text file = {0}, problem = {0};
    for (int i = 0; i < GROUPS * RAILS; i++)
        text_add(&file, "SwitchName=%s%d-%d-ib Nodes=n[%d-%d]\n", STEM, i % RAILS, i / RAILS,
                 i / RAILS * PER_LEAF + 1, (i / RAILS + 1) * PER_LEAF);
    for (int rail = 0; rail < RAILS; rail++)
        text_add(&file, "SwitchName=s%d Switches=%s%d-[0-%d]-ib\n", rail, STEM, rail, GROUPS - 1);
    struct topology topology = {0};
    start_job(NODES);
    assert_true(topology_read(&topology, "t", file.chars, file.length, &problem));
    assert_true(topology_find_nodes(&topology, &record, &problem));
    topology_record(&topology, &record);
    assert_int_equal(record.switch_count, 1 + GROUPS);
    assert_string_equal(record.switches[0].name, "s[0-3]");
    for (int rank = 0; rank < record.rank_count; rank++)
        assert_int_equal(record.ranks[rank].leaf, 1 + rank % NODES / PER_LEAF);
    topology_free(&topology);
    text_free(&file);
    record_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_host_lists_expand_as_in_slurm),
        cmocka_unit_test(test_a_file_gives_one_tree_however_it_is_written),
        cmocka_unit_test(test_rails_and_fat_trees_become_a_tree),
        cmocka_unit_test(test_a_bad_file_gets_its_line_and_the_cause),
        cmocka_unit_test(test_a_node_is_found_by_its_best_name_of_its_own),
        cmocka_unit_test(test_slurms_addresses_give_the_same_trees),
        cmocka_unit_test(test_cliques_that_span_nodes_are_domains_and_stand_in_for_leaves),
        cmocka_unit_test(test_131072_ranks_on_rails_with_long_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
