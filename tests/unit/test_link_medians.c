#include "base/hash.h"
#include "base/sort.h"
#include "report/fabric.h"
#include "synthetic_run.h"

static void test_the_figures_of_links_are_those_that_sorting_gives(void **state)
{
    (void)state;
    enum { MOST_LINKS = 200 };
    for (int count = 1; count <= MOST_LINKS; count++) {
        struct record record;
        make_even_cluster(&record, 2, 1);
        double speeds[MOST_LINKS];
        uint64_t levels = count % 3 == 0 ? 3 : 1000; // with few, most are equal
        for (int i = 0; i < count; i++) {
            speeds[i] =
                (double)(hash_number(hash_number(0, (uint64_t)count), (uint64_t)i) % levels);
            record_new_link(&record, 0, 1)->bandwidth_gb_s = speeds[i];
        }
        record_new_link(&record, 1, 0)->latency_us = 7;
        struct tier_summary sum = fabric_scope(&record, SCOPE_INTER_NODE);
        assert_true(sum.median_gb_s == sort_quantile(speeds, count, 0.5));
        assert_true(sum.least_gb_s == sort_quantile(speeds, count, 0));
        assert_true(sum.most_gb_s == sort_quantile(speeds, count, 1));
        assert_true(sum.links == count + 1 && sum.latency_us == 7 && isnan(sum.loaded_latency_us));
        record_free(&record);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_figures_of_links_are_those_that_sorting_gives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
