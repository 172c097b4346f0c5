// Causes of a stop that leave every other rank looking guilty.
#include "report/drain_plan.h"
#include "synthetic_states.h"

static struct scene four_nodes(void)
{
    struct scene scene = stuck_scene((struct cluster_shape){4, 2}, 0);
    for (int rank = 0; rank < scene.size; rank++)
        PUT(scene.record.ranks[rank].host, "node%d", rank / 2);
    return scene;
}

static int count_drained(const struct record *record)
{
    struct drain_plan plan = drain_decide(record);
    int count = plan.faulty_count;
    drain_plan_free(&plan);
    return count;
}

static void test_a_lost_rank_is_named_alone_and_drains_nobody(void **state)
{
    (void)state;
    const struct loss losses[] = {{5, "node2", "SIGBUS"}, {0, "node0", ""}};
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        struct scene scene = four_nodes();
        scene.state[7].error = (struct error){ERROR_DEVICE, "an echo"};
        scene.is_guilty[losses[i].rank] = true;
        diagnose_stop(&scene.record, &(struct job_state){7, scene.size, .states = scene.state,
                                                         .loss = &losses[i]});
        assert_mentions(only_finding(&scene.record, FINDING_LOST_RANK)->message,
                        i == 0 ? "rank 5 (node2" : "Most likely it got SIGKILL");
        assert_mentions(scene.record.findings[0].message, losses[i].signal);
        assert_int_equal(assert_only_guilty_named(&scene.record, scene.is_guilty), 1);
        judge_verdict(&scene.record);
        assert_int_equal(scene.record.exit_code, EXIT_ERROR);
        assert_int_equal(count_drained(&scene.record), 0);
        free_scene(&scene);
    }
}

static void test_a_rank_lost_before_the_hosts_are_known_brings_its_own(void **state)
{
    (void)state;
    struct rank_state said[3] = {{.is_present = true, .phase = PHASE_DEVICE_SETUP, .test = NONE}};
    struct record record;
    record_init(&record);
    diagnose_stop(&record, &(struct job_state){0, 3, .states = said,
                                               .loss = &(struct loss){2, "far", "SIGSEGV"}});
    assert_string_equal(only_finding(&record, FINDING_LOST_RANK)->hosts[0].chars, "far");
    record_free(&record);
}

static void test_silence_drains_only_where_a_death_would_have_been_seen(void **state)
{
    (void)state;
    for (int lacks_lifelines = 0; lacks_lifelines < 2; lacks_lifelines++) {
        struct scene scene = four_nodes();
        for (int rank = 0; rank < scene.size; rank++)
            scene.state[rank].lacks_lifelines = lacks_lifelines;
        scene.is_stopped[3] = true;
        exchange_with_peers(&scene);
        assert_mentions(only_finding(&scene.record, FINDING_HANG)->message,
                        lacks_lifelines ? "Nobody could tell" : "At fault");
        assert_int_equal(count_drained(&scene.record), !lacks_lifelines);
        free_scene(&scene);
    }
}

static void test_a_rank_that_is_writing_a_report_is_not_late(void **state)
{
    (void)state;
    struct scene scene = four_nodes();
    scene.state[0].activity = ACTIVITY_WORKING;
    scene.state[0].is_writing = true;
    diagnose_stop(&scene.record, &(struct job_state){7, scene.size, true, .states = scene.state});
    judge_verdict(&scene.record);
    assert_int_equal(scene.record.finding_count, 0);
    assert_int_equal(scene.record.exit_code, EXIT_ERROR);
    free_scene(&scene);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_lost_rank_is_named_alone_and_drains_nobody),
        cmocka_unit_test(test_a_rank_lost_before_the_hosts_are_known_brings_its_own),
        cmocka_unit_test(test_silence_drains_only_where_a_death_would_have_been_seen),
        cmocka_unit_test(test_a_rank_that_is_writing_a_report_is_not_late),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
