// What a device says of itself: docs/dev/health.md.
#include "synthetic_facts.h"

enum { SICK = 11 };

// A sound H100 at work.
static struct health reading(double seconds)
{
    return (struct health){
        .is_read = true,
        .lanes = 16,
        .most_lanes = 16,
        .nvlinks = 18,
        .gauges = {1980, 1980, 2619, 2619, 45, 300, 700, 700, 5, 5},
        .counters = {5000, 5000, 5000, 5000},
        .is_busy = true,
        .counted_at = seconds,
    };
}

static void note(struct cluster *cluster, int rank, struct health now)
{
    struct gpu_facts *gpu = gpu_facts(&cluster->facts[rank]);
    health_note(&gpu->health, &now, &gpu->health_after);
}

// Two nodes. Each rank has a first reading, which `first` spoils, and then three, a minute apart,
// which `later` spoils. Both see `rank` and `now`, and the latter `minute`.
// NOLINTBEGIN(bugprone-macro-parentheses): they are statements
#define WATCH(cluster, first, later)                                \
    (cluster) = healthy(2);                                         \
    for (int rank = 0; rank < (cluster)->size; rank++) {            \
        struct gpu_facts *gpu = gpu_facts(&(cluster)->facts[rank]); \
        gpu->health_after = health_unknown();                       \
        for (int minute = 0; minute <= 3; minute++) {               \
            struct health now = reading(60 * minute);               \
            first;                                                  \
            if (minute == 0) {                                      \
                gpu->health = now;                                  \
                continue;                                           \
            }                                                       \
            later;                                                  \
            note(cluster, rank, now);                               \
        }                                                           \
    }
// NOLINTEND(bugprone-macro-parentheses)
#define ON_SICK(...)    \
    if (rank == SICK) { \
        __VA_ARGS__;    \
    }

static void expect_sick(struct cluster *cluster, enum outcome outcome, const char *words)
{
    assert_true(examine(cluster));
    assert_int_equal(cluster->record.finding_count, 1);
    assert_int_equal(cluster->record.findings[0].ranks[0], SICK);
    record_remove_finding(&cluster->record, 0);
    expect(cluster, FINDING_DEVICE_HEALTH, outcome, 1, words);
}

static struct cluster *with_xid(uint64_t xid)
{
    struct cluster *cluster;
    WATCH(cluster, , ON_SICK(health_add_event(&now, minute == 1 ? xid : 45)))
    return cluster;
}

static void xids_weigh_as_the_catalogue_says(void **state)
{
    (void)state;
    static const int FAILING[] = {46,  48,  54,  62,  64,  74,  79,  95,  109, 110,
                                  119, 120, 136, 140, 143, 150, 155, 156, 158};
    static const int PROGRAMS[] = {11, 13, 25, 31, 32, 43, 45, 69, 106, 107, 137, 154};
    for (int xid = 1; xid < EVENT_CODES; xid++) {
        bool fails = false, is_programs = false;
        for (size_t i = 0; i < COUNT_OF(FAILING); i++)
            fails |= FAILING[i] == xid;
        for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++)
            is_programs |= PROGRAMS[i] == xid;
        char words[16];
        PUT(words, "Xid %d, ", xid);
        if (is_programs)
            expect_silence(with_xid((uint64_t)xid));
        else
            expect_sick(with_xid((uint64_t)xid), fails ? FAILS : WARNS, words);
    }
    expect_sick(with_xid(79), FAILS, "Xid 79, it fell off the bus (restart the node).");
    expect_sick(with_xid(999), WARNS, "Xid unknown");
}

static struct cluster *with_growth(enum counter counter, int64_t per_minute)
{
    struct cluster *cluster;
    WATCH(cluster, , ON_SICK(now.counters[counter] += per_minute * minute))
    return cluster;
}

static void counters_are_judged_by_their_growth(void **state)
{
    (void)state;
    expect_silence(with_growth(COUNTER_PCIE_REPLAYS, 26));
    expect_sick(with_growth(COUNTER_PCIE_REPLAYS, 27), FAILS, "81 new PCIe replays");
    expect_sick(with_growth(COUNTER_PCIE_FATAL_ERRORS, 1), FAILS, "3 new PCIe fatal errors");
    expect_sick(with_growth(COUNTER_LINK_ERRORS, 6000), WARNS, "18000 new NVLink transmission");
    expect_sick(with_growth(COUNTER_LINK_ERRORS, 6001), FAILS, "18003 new NVLink transmission");
    expect_sick(with_growth(COUNTER_LINK_FAILURES, 1), FAILS, "3 new NVLink failures");
    expect_silence(with_growth(COUNTER_LINK_FAILURES, -1000)); // someone cleared it
}

static void a_long_soak_allows_a_trickle_and_dilutes_no_burst(void **state)
{
    (void)state;
    for (int burst = 0; burst < 2; burst++) {
        struct cluster *cluster;
        WATCH(cluster, , )
        for (int64_t minute = 4; minute < 600; minute++) {
            struct health now = reading(60.0 * (double)minute);
            now.counters[COUNTER_PCIE_REPLAYS] += minute + (burst && minute > 500 ? 200 : 0);
            note(cluster, SICK, now);
        }
        if (burst)
            expect_sick(cluster, FAILS, "799 new PCIe replays");
        else
            expect_silence(cluster);
    }
}

static void what_came_and_went_is_kept(void **state)
{
    (void)state;
    struct cluster *cluster;
    WATCH(cluster, , ON_SICK(now.nvlinks -= minute == 1))
    expect_sick(cluster, FAILS, "NVLinks went from 18 to 17");
    WATCH(cluster, , ON_SICK(now.lanes = minute == 2 ? 4 : 16))
    expect_sick(cluster, FAILS, "from x16 to x4");
    WATCH(cluster, , ON_SICK(now.uncorrected_errors = 2; now = minute > 1 ? health_unknown() : now))
    expect_sick(cluster, FAILS, "2 new uncorrected ECC errors");
    WATCH(cluster, , ON_SICK(now.slowdowns = minute == 1 ? SLOWDOWN_POWER_BRAKE : 0))
    expect_sick(cluster, WARNS, "power brake");
}

static void what_is_outstanding_is_told_once(void **state)
{
    (void)state;
    struct cluster *cluster;
    WATCH(cluster, ON_SICK(now.uncorrected_errors = 37), )
    expect_sick(cluster, FAILS, "37 uncorrected ECC errors since it was last reset");
    WATCH(cluster, ON_SICK(now.uncorrected_errors = minute ? 37 : NONE), )
    expect_sick(cluster, FAILS, "37 uncorrected ECC errors since it was last reset");
    WATCH(cluster, ON_SICK(now.needs_reset = true), )
    expect_sick(cluster, FAILS, "until it is reset (nvidia-smi -r)");
    WATCH(cluster, , ON_SICK(now.needs_reboot = true))
    expect_sick(cluster, FAILS, "until its node is restarted");
    WATCH(cluster, ON_SICK(now.remap_pending = 1), )
    expect_sick(cluster, WARNS, "a row remap is pending");
}

static void low_clocks_and_limits_are_named(void **state)
{
    (void)state;
    struct cluster *cluster;
    WATCH(cluster, ON_SICK(now.gauges[GAUGE_MHZ] = 990; now.slowdowns = SLOWDOWN_SETTING), )
    expect_sick(cluster, FAILS, "its clock reached only 990 MHz, and its peers' 1980");
    WATCH(cluster, ON_SICK(now.gauges[GAUGE_MEMORY_MHZ] = 2200), )
    expect_sick(cluster, WARNS, "its memory clock reached only 2200 MHz");
    WATCH(cluster, ON_SICK(now.gauges[GAUGE_WATT_LIMIT] = 500), )
    expect_sick(cluster, WARNS, "its power limit is 500 W, and its peers' 700");
}

static void sound_devices_that_differ_are_not(void **state)
{
    (void)state;
    struct cluster *cluster;
    WATCH(cluster, ON_SICK(now.gauges[GAUGE_MHZ] = 345; now.is_busy = false), )
    expect_silence(cluster);
    WATCH(cluster, ON_SICK(now.gauges[GAUGE_MHZ] = 345; now.is_busy = minute == 2), )
    expect_silence(cluster);
    WATCH(cluster, ON_SICK(now.gauges[GAUGE_MHZ] = minute == 2 ? 1980 : 990), )
    expect_silence(cluster);
    WATCH(cluster, ON_SICK(now.gauges[GAUGE_MHZ] = 1200; now.slowdowns = SLOWDOWN_POWER_CAP), )
    expect_silence(cluster);
    WATCH(cluster, now.gauges[GAUGE_MHZ] -= 15 * (rank % 5), )
    expect_silence(cluster);
    // Another rating under the same name; a cap on the whole fleet; peers that were raised.
    WATCH(cluster,
          ON_SICK(now.gauges[GAUGE_WATT_LIMIT] = now.gauges[GAUGE_DEFAULT_WATT_LIMIT] = 500;
                  now.gauges[GAUGE_MHZ] = now.gauges[GAUGE_MOST_MHZ] = 1200), )
    expect_silence(cluster);
    WATCH(cluster, now.gauges[GAUGE_WATT_LIMIT] = 500; now.gauges[GAUGE_MHZ] = 990, )
    expect_silence(cluster);
    WATCH(cluster, now.gauges[GAUGE_WATT_LIMIT] = rank == SICK ? 700 : 800, )
    expect_silence(cluster);
}

static void what_is_unknown_is_no_fault(void **state)
{
    (void)state;
    struct cluster *cluster;
    for (int known = -1; known <= 3; known++) {
        WATCH(cluster,
              ON_SICK(now = minute == known ? now : health_unknown(); now.is_read = true), )
        expect_silence(cluster);
    }
}

static void expect_explanation(const struct health *now, enum error_origin origin, const char *end)
{
    struct health first = reading(0), seen = health_unknown();
    health_note(&first, now, &seen);
    struct error error = {ERROR_LIBRARY, "NCCL error 1"}, full = {ERROR_LIBRARY};
    memset(full.message, 'x', sizeof full.message - 1);
    assert_int_equal(health_explain(&nvidia_health, &first, &seen, &error), origin == ERROR_DEVICE);
    health_explain(&nvidia_health, &first, &seen, &full);
    assert_int_equal(error.origin, origin);
    assert_string_equal(error.message + strlen("NCCL error 1"), end);
    assert_non_null(strstr(full.message, end));
}

static void only_its_own_fault_convicts_a_device_of_an_error(void **state)
{
    (void)state;
    struct health now = reading(1);
    expect_explanation(&now, ERROR_LIBRARY, "");
    health_add_event(&now, 31);
    now.counters[COUNTER_LINK_FAILURES]++;
    expect_explanation(
        &now, ERROR_LIBRARY,
        "; NVML says of the GPU: 1 new NVLink failure; Xid 31, a page fault, usually a program's");
    now = reading(1);
    health_add_event(&now, 48);
    expect_explanation(&now, ERROR_DEVICE,
                       "; NVML says of the GPU: Xid 48, a double-bit ECC error (reset the GPU)");
}

static void speed_is_described_by_what_is_known(void **state)
{
    (void)state;
    struct text words = {0};
    struct health now = health_unknown();
    health_describe_speed(&now, &words);
    assert_int_equal(words.length, 0);
    now = reading(0);
    now.gauges[GAUGE_MHZ] = 990;
    now.gauges[GAUGE_MOST_MEMORY_MHZ] = now.gauges[GAUGE_WATTS] = 0;
    now.lanes = 8;
    now.slowdowns = SLOWDOWN_HARDWARE_THERMAL;
    health_describe_speed(&now, &words);
    assert_string_equal(
        words.chars,
        "clock 990 of 1980 MHz, memory clock 2619 MHz, 45 C, power limit 700 of 700 W, "
        "PCIe lanes 8 of 16, PCIe generation 5 of 5; thermal slowdown by hardware");
    text_free(&words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(xids_weigh_as_the_catalogue_says),
        cmocka_unit_test(counters_are_judged_by_their_growth),
        cmocka_unit_test(a_long_soak_allows_a_trickle_and_dilutes_no_burst),
        cmocka_unit_test(what_came_and_went_is_kept),
        cmocka_unit_test(what_is_outstanding_is_told_once),
        cmocka_unit_test(low_clocks_and_limits_are_named),
        cmocka_unit_test(sound_devices_that_differ_are_not),
        cmocka_unit_test(what_is_unknown_is_no_fault),
        cmocka_unit_test(only_its_own_fault_convicts_a_device_of_an_error),
        cmocka_unit_test(speed_is_described_by_what_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
