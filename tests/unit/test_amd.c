// Which of AMD's GPUs are accelerators, and where RCCL's log differs from NCCL's.
#include "vendor/amd/rules/models.h"
#include "vendor/amd/rules/rules.h"
#include "verdicts.h"

static void test_only_an_instinct_counts_on_the_pci_bus(void **state)
{
    (void)state;
    enum { DISPLAY = 0x038000, ACCELERATOR = 0x120000, AUDIO = 0x040300, BRIDGE = 0x060400 };
    assert_true(amd_is_instinct_id(0x738c, DISPLAY));        // MI100
    assert_true(amd_is_instinct_id(0x740c, DISPLAY));        // MI250
    assert_true(amd_is_instinct_id(0x74a1, PCI_CLASS_VGA));  // MI300X, of unknown class
    assert_true(amd_is_instinct_id(0x7fff, ACCELERATOR));    // one to come
    assert_true(amd_is_instinct_id(0x66a1, DISPLAY));        // MI50
    assert_false(amd_is_instinct_id(0x66a1, PCI_CLASS_VGA)); // Radeon Pro VII
    assert_false(amd_is_instinct_id(0x744c, PCI_CLASS_VGA)); // Radeon RX 7900
    assert_false(amd_is_instinct_id(0x150e, DISPLAY));       // a laptop's second GPU
    assert_false(amd_is_instinct_id(0xab30, AUDIO));
    assert_false(amd_is_instinct_id(0x14c7, BRIDGE));
}

static void test_only_an_instinct_counts_among_hips_devices(void **state)
{
    (void)state;
    static const struct {
        const char *architecture, *name;
        bool is_instinct, is_cdna;
    } GPUS[] = {
        {"gfx908", "", true, true},
        {"gfx90a:sramecc+:xnack-", "AMD Instinct MI210", true, true},
        {"gfx942:sramecc+:xnack-", "AMD Radeon Graphics", true, true},
        {"gfx950", "", true, true},
        {"gfx1250", "", true, false},
        {"gfx906", "AMD Instinct MI60 / MI50", true, false},
        {"gfx906", "AMD Radeon VII", false, false},
        {"gfx90c:xnack-", "AMD Radeon Graphics", false, false},
        {"gfx1100", "Radeon RX 7900 XTX", false, false},
        {"", "", false, false},
    };
    for (size_t i = 0; i < COUNT_OF(GPUS); i++) {
        int generation = amd_generation(GPUS[i].architecture);
        assert_int_equal(amd_is_instinct(generation, GPUS[i].name), GPUS[i].is_instinct);
        assert_int_equal(amd_is_cdna(generation), GPUS[i].is_cdna);
    }
}

static void test_a_user_gets_the_lines_that_rccl_would_have_shown(void **state)
{
    (void)state;
    static const char FIRST[] = "node:7:7 [0] NCCL INFO RCCL version : 2.22.3-HEAD:0123abc\n";
    static const char LAST[] = "Librccl path : /opt/rocm/lib/librccl.so.1\n";
    static const char FATAL[] = "node:7:7 [0] [FATAL ERROR]: a variable must be set\n";
    struct log_filter version = {LOG_VERSION}, none = {LOG_NONE};
    assert_string_equal(nccl_log_filter(&version, FIRST), "RCCL version : 2.22.3-HEAD:0123abc\n");
    assert_string_equal(nccl_log_filter(&version, LAST), LAST);
    assert_null(nccl_log_filter(&none, FIRST));
    assert_null(nccl_log_filter(&none, LAST));
    assert_string_equal(nccl_log_filter(&none, FATAL), FATAL);
}

static void test_visibility_is_shown_and_may_differ_between_ranks(void **state)
{
    (void)state;
    static const char *const NAMES[] = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                        "CUDA_VISIBLE_DEVICES"};
    struct variables variables = {0};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        variables_add(&variables, &rccl_library, NAMES[i], "3", false);
        assert_string_equal(variables_find(&variables, NAMES[i]).value, "3");
        assert_true(variable_may_differ(&rccl_library, NAMES[i]));
    }
    assert_false(variable_may_differ(&rccl_library, "RCCL_MSCCL_ENABLE"));
    variables_add(&variables, &rccl_library, "RCCL_SITE_TOKEN", "secret", false);
    assert_true(variables_find(&variables, "RCCL_SITE_TOKEN").is_withheld);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_an_instinct_counts_on_the_pci_bus),
        cmocka_unit_test(test_only_an_instinct_counts_among_hips_devices),
        cmocka_unit_test(test_a_user_gets_the_lines_that_rccl_would_have_shown),
        cmocka_unit_test(test_visibility_is_shown_and_may_differ_between_ranks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
