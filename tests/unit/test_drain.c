// Who is drained, who is not, and what the script says of it.
#include "synthetic_cluster.h"

#include "record/record.h"
#include "report/drain_plan.h"
#include "report/files.h"

#include <string.h>

enum { WIDTH = 2, NOBODY = -1 };

static struct record cluster_of(int nodes)
{
    struct record record;
    make_even_cluster(&record, nodes, WIDTH);
    for (int rank = 0; rank < record.rank_count; rank++)
        PUT(record.ranks[rank].slurm_node, "n%d", rank / WIDTH);
    PUT(record.slurm_job_id, "42");
    record.finished = true;
    (void)record_new_link(&record, 0, 1);
    return record;
}

// A finding that names the last rank of each node from `first` to `last`.
static struct new_finding against(enum finding_id id, int test, int first, int last)
{
    struct new_finding finding = finding_start(id, test);
    for (int node = first; node != NOBODY && node <= last; node++)
        finding_blame(&finding, node * WIDTH + WIDTH - 1);
    return finding;
}

static void find(struct record *record, enum finding_id id, int test, int node)
{
    struct new_finding finding = against(id, test, node, node);
    record_add_finding(record, &finding);
}

static void warn(struct record *record, enum finding_id id, int first, int last)
{
    struct new_finding finding = against(id, NONE, first, last);
    finding.severity = SEVERITY_WARN;
    record_add_finding(record, &finding);
}

// Checks the names that the script drains, as "n1 n2 ", and that it holds `words`. Frees `record`.
static void expect(struct record *record, const char *drained, const char *words)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    assert_non_null(out);
    judge_verdict(record);
    assert_true(render_drain(record, out));
    assert_int_equal(fclose(out), 0);

    static const char COMMAND[] = "scontrol update NodeName=";
    struct text names = {0};
    for (const char *at = script; (at = strstr(at, COMMAND));) {
        at += strlen(COMMAND);
        text_add(&names, "%.*s ", (int)(strstr(at, " State=DRAIN") - at), at);
    }
    assert_string_equal(text_chars(&names), drained);
    if (!strstr(script, words))
        fail_msg("'%s' is not in:\n%s", words, script);
    assert_int_equal(strstr(script, "nobody is drained: ") != NULL, !drained[0]);
    assert_int_equal(strstr(script, "scontrol") == NULL, !drained[0]);
    text_free(&names);
    free(script);
    record_free(record);
}

static bool drains(enum finding_id id)
{
    static const char DRAINING[] = " slow-rank slow-node flaky below-criteria regression "
                                   "wrong-data hang library-error device-health port-health "
                                   "lossy-link slow-device ";
    char word[NAME_BYTES];
    PUT(word, " %s ", finding_names[id]);
    return strstr(DRAINING, word) != NULL;
}

static void only_slowness_wrong_data_hangs_and_hardware_drain(void **state)
{
    (void)state;
    for (int id = 0; id < FINDING_COUNT; id++) {
        struct record record = cluster_of(4);
        find(&record, id, finding_exit_codes[id] == EXIT_SETUP ? NONE : TEST_LINKS, 2);
        char words[SENTENCE_BYTES];
        PUT(words,
            drains(id) ? "Reason='ddpbench: %s (job 42)'" : "no drain for %s: ", finding_names[id]);
        expect(&record, drains(id) ? "n2 " : "", words);
    }
}

static void a_finding_about_a_switch_names_it_and_drains_nobody(void **state)
{
    (void)state;
    static const struct {
        enum finding_id id;
        const char *words;
    } CASES[] = {
        {FINDING_SLOW_SWITCH, "\n# Switch at fault: leaf 1 (slow-switch; above "},
        {FINDING_DEAD_SWITCH, "no drain for dead-switch: it concerns a switch"},
        {FINDING_FLAKY, "no drain for flaky: it concerns a switch"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct record record = cluster_of(4);
        *APPEND(record.switches, record.switch_count) = (struct network_switch){"leaf\n1", NONE};
        for (int rank = 0; rank < record.rank_count; rank++)
            record.ranks[rank].leaf = 0;
        struct new_finding finding = finding_start(CASES[i].id, TEST_LINKS);
        *APPEND(finding.switches, finding.switch_count) = 0;
        record_add_finding(&record, &finding);
        expect(&record, "", CASES[i].words);
    }
}

static void a_run_without_findings_says_how_it_ended(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    expect(&record, "", "the run passed");
    record = cluster_of(4);
    record.finished = false;
    expect(&record, "", "did not finish");
    record_init(&record);
    expect(&record, "", "did not finish");
}

static void a_set_up_mistake_drains_nobody(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    find(&record, FINDING_TOO_FEW_DEVICES, NONE, 1);
    expect(&record, "", "too-few-devices: that is a fault of the set-up");
}

static void a_stoppage_outside_a_test_drains_nobody(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    find(&record, FINDING_HANG, NONE, 1);
    find(&record, FINDING_LIBRARY_ERROR, NONE, 1);
    expect(&record, "", "hang, library-error: it happened at start-up");
}

static void a_single_link_drains_neither_end(void **state)
{
    (void)state;
    const enum finding_id ids[] = {FINDING_SLOW_LINK, FINDING_DEAD_LINK, FINDING_FLAKY,
                                   FINDING_WRONG_DATA};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        struct record record = cluster_of(16);
        struct new_finding finding = against(ids[i], TEST_LINKS, 1, 2);
        finding.names_a_path = true;
        record_add_finding(&record, &finding);
        expect(&record, "", "it concerns a link");
    }
}

static void a_suspect_of_a_hang_is_not_called_a_link(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    struct new_finding finding = against(FINDING_HANG, TEST_LINKS, 1, 1);
    finding.names_a_path = true;
    record_add_finding(&record, &finding);
    expect(&record, "", "no drain for hang: it names only suspects");
}

static void a_warning_does_not_deny_a_drain_for_the_same_id(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    warn(&record, FINDING_DEVICE_HEALTH, 0, 0);
    find(&record, FINDING_DEVICE_HEALTH, NONE, 2);
    expect(&record, "n2 ", "no further drain for other cases of device-health: a warning");
}

static void a_finding_that_names_nobody_drains_nobody(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    find(&record, FINDING_WRONG_DATA, TEST_BANDWIDTH, NOBODY);
    expect(&record, "", "wrong-data: the evidence singles out no node");
}

static void warnings_and_waived_findings_drain_nobody(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    record.waived = UINT64_C(1) << FINDING_PORT_HEALTH;
    find(&record, FINDING_PORT_HEALTH, NONE, 1);
    warn(&record, FINDING_DEVICE_HEALTH, 2, 2);
    expect(&record, "", "device-health, port-health: a warning, or a waived finding");
}

static void strict_drains_no_more_and_no_fewer(void **state)
{
    (void)state;
    struct record record = cluster_of(16);
    record.strict = true;
    warn(&record, FINDING_DEVICE_HEALTH, 1, 1);
    warn(&record, FINDING_REGRESSION, 2, 2);
    find(&record, FINDING_DEVICE_HEALTH, NONE, 3);
    expect(&record, "n3 ", "no drain for regression: a warning");
}

static void slowness_that_a_set_up_mistake_explains_drains_nobody(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    find(&record, FINDING_SOCKET_FALLBACK, NONE, 1);
    find(&record, FINDING_SLOW_NODE, TEST_LINKS, 1);
    expect(&record, "", "slow-node: the slowness may come from the finding");

    record = cluster_of(1); // it is on every node, but not on every rank
    warn(&record, FINDING_DEVICE_BUSY, 0, 0);
    find(&record, FINDING_SLOW_RANK, TEST_LINKS, 0);
    expect(&record, "", "slow-rank: the slowness may come from the finding");

    record = cluster_of(2); // neither is the odd one
    warn(&record, FINDING_ENV_MISMATCH, NOBODY, NOBODY);
    find(&record, FINDING_BELOW_CRITERIA, TEST_BANDWIDTH, 1);
    expect(&record, "", "below-criteria: the slowness may come from the finding");

    record = cluster_of(4); // it slows all, and one falls just under its mark
    warn(&record, FINDING_CPU_BINDING, 0, 3);
    find(&record, FINDING_REGRESSION, TEST_BANDWIDTH, 1);
    expect(&record, "", "regression: the slowness may come from the finding cpu-binding;");
}

static void a_set_up_mistake_excuses_nothing_else(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    warn(&record, FINDING_DEVICE_BUSY, 1, 1);
    find(&record, FINDING_WRONG_DATA, TEST_LINKS, 1);
    expect(&record, "n1 ", "wrong-data (job 42)");

    record = cluster_of(4);
    warn(&record, FINDING_CPU_BINDING, 0, 3); // shared by all
    warn(&record, FINDING_DEVICE_BUSY, 2, 2); // on another node
    warn(&record, FINDING_HOSTNAME, 1, 1);    // costs no speed
    find(&record, FINDING_SLOW_RANK, TEST_LINKS, 1);
    expect(&record, "n1 ", "slow-rank (job 42)");

    record = cluster_of(4);
    warn(&record, FINDING_SLOW_PATH, NOBODY, NOBODY); // every rank has it
    find(&record, FINDING_SLOW_NODE, TEST_LINKS, 1);
    expect(&record, "n1 ", "slow-node (job 42)");
}

static void over_a_quarter_and_more_than_one_are_too_many(void **state)
{
    (void)state;
    const struct {
        int nodes, bad;
        const char *drained, *words;
    } cases[] = {
        {1, 1, "n0 ", ""},
        {2, 1, "n0 ", ""},
        {2, 2, "", "2 of 2 nodes look bad (n[0-1]), which is over a quarter"},
        {7, 2, "", "2 of 7 nodes"},
        {8, 2, "n0 n1 ", ""},
        {8, 3, "", "# Looks bad: n0\n# Looks bad: n1\n# Looks bad: n2\n"},
        {12, 3, "n0 n1 n2 ", "# Looks bad: n2\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct record record = cluster_of(cases[i].nodes);
        for (int node = 0; node < cases[i].bad; node++)
            find(&record, node % 2 ? FINDING_SLOW_RANK : FINDING_SLOW_NODE, TEST_LINKS, node);
        expect(&record, cases[i].drained, cases[i].words);
    }
}

static void a_node_counts_once_and_gets_all_its_reasons(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    struct new_finding finding = against(FINDING_SLOW_NODE, TEST_LINKS, 3, 3);
    finding_blame(&finding, 3 * WIDTH);
    record_add_finding(&record, &finding);
    find(&record, FINDING_PORT_HEALTH, NONE, 3);
    find(&record, FINDING_NO_DEVICE, NONE, 0);
    expect(&record, "n3 ", "Reason='ddpbench: port-health, slow-node (job 42)'");
}

static void outside_slurm_a_node_goes_by_its_short_hostname(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    record.slurm_job_id[0] = '\0';
    for (int rank = 0; rank < record.rank_count; rank++) {
        record.ranks[rank].slurm_node[0] = '\0';
        PUT(record.ranks[rank].host, "h%d.example.org", rank / WIDTH);
    }
    find(&record, FINDING_HANG, TEST_BARRIER, 1);
    expect(&record, "h1 ", "Reason='ddpbench: hang'");
}

static void no_two_nodes_go_by_one_name(void **state)
{
    (void)state;
    static const struct {
        const char *hosts[4], *drained; // the second host is faulty
    } CASES[] = {
        {{"10.0.0.4", "10.0.0.5", "10.0.0.6", "10.0.0.7"}, "10.0.0.5 "},
        {{"a", "10.0.0.5", "b", "c"}, "10.0.0.5 "},
        {{"a", "fe80::5", "b", "c"}, "'fe80::5' "},
        {{"gpu1.east", "gpu1.west", "b", "c"}, "gpu1.west "},
        {{"gpu1", "gpu1.west", "b", "c"}, "gpu1.west "},
        {{"gpu1.east", "gpu2.east", "gpu1.west", "c"}, "gpu2 "},
        {{"localhost", "localhost", "b", "c"}, ""},
        {{"a\x01", "a\x02", "b", "c"}, ""},
        {{"a", "b\xc2\x9b", "c", "d"}, "'b?\?' "},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct record record = cluster_of(4);
        for (int rank = 0; rank < record.rank_count; rank++) {
            record.ranks[rank].slurm_node[0] = '\0';
            PUT(record.ranks[rank].host, "%s", CASES[i].hosts[rank / WIDTH]);
        }
        find(&record, FINDING_WRONG_DATA, TEST_LINKS, 1);
        expect(&record, CASES[i].drained, *CASES[i].drained ? "" : "has no name of its own");
    }
}

static void a_name_that_two_hosts_claim_is_not_trusted(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    for (int rank = 0; rank < record.rank_count; rank++)
        PUT(record.ranks[rank].slurm_node, "n0");
    find(&record, FINDING_SLOW_NODE, TEST_LINKS, 2);
    expect(&record, "gpu0002 ", "");
}

static void a_rank_whose_host_is_unknown_drains_nobody(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    record.ranks[1].host[0] = record.ranks[1].slurm_node[0] = '\0';
    find(&record, FINDING_HANG, TEST_LINKS, 0);
    expect(&record, "", "has no name of its own");
}

static void names_stay_text(void **state)
{
    (void)state;
    struct record record = cluster_of(4);
    PUT(record.ranks[1].slurm_node, "it's $(x)\n`y`");
    PUT(record.slurm_job_id, "1\n'; z");
    find(&record, FINDING_FLAKY, TEST_LINKS, 0);
    expect(&record, "'it'\\''s $(x) `y`' ", "Reason='ddpbench: flaky (job 1 '\\''; z)'\n");
}

static void the_largest_job_is_decided(void **state)
{
    (void)state;
    enum { NODES = 8192 };
    struct record record = cluster_of(NODES);
    struct new_finding finding = against(FINDING_DEVICE_HEALTH, NONE, 0, NODES / 4 - 1);
    record_add_finding(&record, &finding);
    struct drain_plan plan = drain_decide(&record);
    assert_int_equal(plan.judgement.count, NODES);
    assert_int_equal(plan.bad_count, NODES / 4);
    assert_int_equal(plan.drained_count, NODES / 4);
    assert_string_equal(plan.bad[10].node->name, "n10");
    drain_plan_free(&plan);
    record_free(&record);
}

static void test_excused_nodes_count_towards_the_quarter(void **state)
{
    (void)state;
    for (int nodes = 4; nodes <= 16; nodes += 12) {
        struct record record = cluster_of(nodes);
        warn(&record, FINDING_DEVICE_BUSY, 0, 2);
        struct new_finding finding = against(FINDING_BELOW_CRITERIA, TEST_BANDWIDTH, 0, 3);
        record_add_finding(&record, &finding);
        expect(&record, nodes == 4 ? "" : "n3 ",
               nodes == 4 ? "4 of 4 nodes look bad" : "# Looks bad: n0");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_excused_nodes_count_towards_the_quarter),
        cmocka_unit_test(only_slowness_wrong_data_hangs_and_hardware_drain),
        cmocka_unit_test(a_finding_about_a_switch_names_it_and_drains_nobody),
        cmocka_unit_test(a_run_without_findings_says_how_it_ended),
        cmocka_unit_test(a_set_up_mistake_drains_nobody),
        cmocka_unit_test(a_stoppage_outside_a_test_drains_nobody),
        cmocka_unit_test(a_single_link_drains_neither_end),
        cmocka_unit_test(a_suspect_of_a_hang_is_not_called_a_link),
        cmocka_unit_test(a_warning_does_not_deny_a_drain_for_the_same_id),
        cmocka_unit_test(a_finding_that_names_nobody_drains_nobody),
        cmocka_unit_test(warnings_and_waived_findings_drain_nobody),
        cmocka_unit_test(strict_drains_no_more_and_no_fewer),
        cmocka_unit_test(slowness_that_a_set_up_mistake_explains_drains_nobody),
        cmocka_unit_test(a_set_up_mistake_excuses_nothing_else),
        cmocka_unit_test(over_a_quarter_and_more_than_one_are_too_many),
        cmocka_unit_test(a_node_counts_once_and_gets_all_its_reasons),
        cmocka_unit_test(outside_slurm_a_node_goes_by_its_short_hostname),
        cmocka_unit_test(a_name_that_two_hosts_claim_is_not_trusted),
        cmocka_unit_test(a_rank_whose_host_is_unknown_drains_nobody),
        cmocka_unit_test(no_two_nodes_go_by_one_name),
        cmocka_unit_test(names_stay_text),
        cmocka_unit_test(the_largest_job_is_decided),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
