// How launches, interface lists, settings and NCCL's log are understood.
#include "base/alloc.h"
#include "doctor/facts.h"
#include "doctor/rules.h"
#include "vendor/nvidia/rules/rules.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define OMPI4 "Open MPI v4.1.4"
#define OMPI5 "Open MPI v5.0.7"
#define MPICH "MPICH Version: 4.0.2"
#define BY(launcher_, size_) .launch = {true, 0, size_, LAUNCHER_##launcher_}

static void check_launches(const struct launch_facts *launches, size_t count, bool can_work)
{
    for (size_t i = 0; i < count; i++) {
        struct record record;
        record_init(&record);
        if (launch_check(&launches[i], &record) != can_work)
            fail_msg("launch %zu", i);
        assert_int_equal(record.finding_count, !can_work);
        record_free(&record);
    }
}

static void launches_that_may_work_go_ahead(void **state)
{
    (void)state;
    static const struct launch_facts LAUNCHES[] = {
        {BY(NONE, 1), OMPI4},
        {BY(NONE, 1), OMPI4, .world_size = 1},
        {BY(HYDRA, 1), OMPI4, .offers_pmi = true},
        {BY(HYDRA, 4), MPICH, .offers_pmi = true, .lacks_pmix = true},
        {BY(HYDRA, 4), "Intel(R) MPI Library 2021", .offers_pmi = true},
        {BY(TORCHRUN, 8), MPICH}, // a wrapper's variables, under an unknown launcher
        {BY(PMI, 4), OMPI4, .offers_pmi = true},
        {BY(SRUN, 4), OMPI4, .offers_pmix = true, .is_in_slurm_step = true,
         .lacks_slurm_pmi = true},
        {BY(SRUN, 4), OMPI4, .offers_pmi = true, .is_in_slurm_step = true},
        {BY(SRUN, 1), OMPI5, .is_in_slurm_step = true, .lacks_slurm_pmi = true},
        {BY(SRUN, 4), MPICH, .offers_pmix = true, .is_in_slurm_step = true},
        {BY(SRUN, 4), "MPI VERSION : CRAY MPICH", .is_in_slurm_step = true},
        {BY(OPEN_MPI, 4), OMPI4, .is_in_slurm_step = true, .lacks_slurm_pmi = true},
        {BY(OPEN_MPI, 4), OMPI4, .world_size = 4},
    };
    check_launches(LAUNCHES, COUNT_OF(LAUNCHES), true);
}

static void launches_that_cannot_work_are_refused(void **state)
{
    (void)state;
    static const struct launch_facts LAUNCHES[] = {
        {BY(HYDRA, 4), OMPI5, .offers_pmi = true},
        {BY(OPEN_MPI, 4), MPICH, .offers_pmix = true, .lacks_pmix = true},
        {BY(SRUN, 4), MPICH, .offers_pmix = true, .lacks_pmix = true},
        {BY(SRUN, 1), OMPI4, .is_in_slurm_step = true, .lacks_slurm_pmi = true},
        {BY(TORCHRUN, 8), MPICH, .is_torchruns_worker = true},
        {BY(TORCHRUN, 8), MPICH, .world_size = 1},
        {BY(SRUN, 4), OMPI5, .world_size = 1},
        {BY(OPEN_MPI, 4), OMPI4, .offers_pmix = true, .world_size = 1},
        {BY(OPEN_MPI, 4), OMPI5, .offers_pmix = true, .mpi_parent = 77},
    };
    check_launches(LAUNCHES, COUNT_OF(LAUNCHES), false);
}

static void lists_follow_nccls_syntax(void **state)
{
    (void)state;
    assert_true(name_list_selects("mlx5_1", "mlx5_10", 1));
    assert_false(name_list_selects("=mlx5_1", "mlx5_10", 1));
    assert_true(name_list_selects("=mlx5_0:1,mlx5_1:2", "mlx5_1", 2));
    assert_false(name_list_selects("=mlx5_0:1,mlx5_1:2", "mlx5_1", 1));
    assert_false(name_list_selects("^docker,lo", "docker0", 0));
    assert_true(name_list_selects("^=docker,lo", "docker0", 0));
}

// One letter for each interface: its initial if it is chosen.
static void expect_chosen(const char *ifname, const char *include, const char *exclude,
                          const char *by_nccl, const char *by_mpi)
{
    struct interface all[] = {{"lo", "127.0.0.1", .is_running = true},
                              {"docker0", "172.17.0.1", .is_running = true},
                              {"eth0", "10.1.2.3", .is_running = true},
                              {"ib0", "10.2.0.3"}};
    struct file_setting setting = {"NCCL_SOCKET_IFNAME", (char *)ifname};
    struct settings settings = {&nccl_library, &setting, ifname != NULL};
    assert_true(nccl_choose_interfaces(&settings, all, COUNT_OF(all)));
    interfaces_choose_for_mpi(all, COUNT_OF(all), include, exclude);
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_int_equal(all[i].is_for_library, by_nccl[i] != '-');
        assert_int_equal(all[i].is_for_mpi, by_mpi[i] != '-');
    }
}

static void interfaces_are_chosen_as_the_libraries_do(void **state)
{
    (void)state;
    expect_chosen(NULL, NULL, NULL, "--e-", "-dei");
    expect_chosen("^docker0", NULL, "docker0", "l-e-", "l-ei");
    expect_chosen("ib", "10.1.0.0/16,ib0", NULL, "----", "--ei");
    expect_chosen("=eth", "0.0.0.0/0", NULL, "----", "ldei");
}

static void read_settings(struct settings *settings, const char *content, bool is_open_mpi)
{
    FILE *file = tmpfile();
    assert_true(file && fputs(content, file) != EOF && fflush(file) == 0);
    settings_read_file(settings, "/proc/self/fd/", label_count(fileno(file)).chars, is_open_mpi);
    assert_int_equal(fclose(file), 0);
    assert_int_equal(unsetenv("OMPI_MCA_pml") | unsetenv("OMPI_MCA_btl"), 0);
}

static void a_repeated_setting_is_read_as_its_library_reads_it(void **state)
{
    (void)state;
    static const char *const FILES[] = {"pml=ob1\nbtl=tcp\npml=ucx\n", "btl=self\n"};
    for (int is_open_mpi = 0; is_open_mpi < 2; is_open_mpi++) {
        struct settings settings = {&plain_mpi};
        for (size_t i = 0; i < COUNT_OF(FILES); i++)
            read_settings(&settings, FILES[i], is_open_mpi);
        assert_string_equal(settings_get(&settings, is_open_mpi ? "OMPI_MCA_pml" : "pml"),
                            is_open_mpi ? "ucx" : "ob1");
        assert_string_equal(settings_get(&settings, is_open_mpi ? "OMPI_MCA_btl" : "btl"), "tcp");
        settings_free(&settings);
    }
}

static void long_and_many_settings(void **state)
{
    (void)state;
    char value[400] = "";
    memset(value, 'a', sizeof value - 1);
    struct variables first = {0}, second = {0};
    variables_add(&first, &nccl_library, "NCCL_ALGO", value, false);
    value[sizeof value - 2] = 'b';
    variables_add(&second, &nccl_library, "NCCL_ALGO", value, false);
    assert_true(variables_find(&first, "NCCL_ALGO").fingerprint !=
                variables_find(&second, "NCCL_ALGO").fingerprint);

    variables_add(&first, &plain_mpi, "NCCL_PROTO", "LL", false);
    assert_null(variables_find(&first, "NCCL_PROTO").name);
    for (int i = 0; i < 1000; i++) {
        PUT(value, "UCX_%d", i);
        variables_add(&first, &plain_mpi, value, "", false);
    }
    assert_true(first.is_partial);
    assert_non_null(variables_find(&first, "UCX_0").name);
}

static const char *const LOG[] = {
    "gpu1:7:7 [0] NCCL INFO NCCL version 2.28.9+cuda13.0\n",
    "gpu1:7:7 [0] NCCL INFO NET/IB : No device found.\n",
    "gpu1:7:7 [0] NCCL INFO Using network AWS Libfabric\n",
    "\n",
    "gpu1:7:9 [0] net.cc:1 NCCL WARN one\n",
    "and two\n",
    "gpu1:7:9 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0/GDRDMA\n",
};

static void the_log_names_the_network(void **state)
{
    (void)state;
    struct nccl_choice choice = {0};
    for (size_t i = 0; i < COUNT_OF(LOG); i++)
        nccl_log_digest(&choice, LOG[i]);
    assert_string_equal(choice.network, "AWS Libfabric");
    assert_string_equal(choice.remark, "NET/IB : No device found.");
    struct text text = {0};
    nccl_log_name_paths(choice.paths, &text);
    assert_string_equal(text.chars, "the network, GPUDirect RDMA");
    text_free(&text);
    nccl_log_file_name("%h/%p%%%x%", "gpu1.site", 7, &text);
    assert_string_equal(text.chars, "gpu1/7%%x%");
    text_free(&text);
}

static void expect_passed_on(const char *level, bool escalates, const char *which)
{
    struct log_filter filter = {nccl_log_level(level), escalates};
    for (size_t i = 0; i < COUNT_OF(LOG); i++)
        assert_int_equal(nccl_log_filter(&filter, LOG[i]) != NULL, which[i] == 'y');
}

static void the_user_gets_the_level_that_they_asked_for(void **state)
{
    (void)state;
    expect_passed_on(NULL, false, "-------");
    expect_passed_on("version", false, "y------");
    expect_passed_on("WARN", false, "y--yyy-");
    expect_passed_on("WARN", true, "y--yyyy");
    expect_passed_on("TRACE", false, "yyyyyyy");
}

#define LOGGED(message) "n1:7:9 [0] NCCL INFO " message "\n"

static void each_versions_line_for_a_call_is_read(void **state)
{
    (void)state;
    static const char *const LINES[][3] = {
        {LOGGED("8 Bytes -> Algo 0 proto 1 time 9.5"), "Tree", "LL128"},
        {LOGGED("AllGather: 64 Bytes -> Algo 6 proto 2 time 9.5"), "PAT", "Simple"},
        {LOGGED("AllReduce: 8 Bytes -> Algo NVLS_TREE proto SIMPLE channel{Lo..Hi}={0..3}"),
         "NVLSTree", "Simple"},
        {LOGGED("Reduce: 8 Bytes -> Algo NEWER proto LL channel{Lo..Hi}={0..0}"), "NEWER", "LL"},
        {LOGGED("AllReduce [Symmetric]: 8 Bytes -> Kernel AllReduce_AGxLL_R nchannels 1"),
         "Symmetric", "AllReduce_AGxLL_R"},
        {LOGGED("AllGather [Copy Engine]: 8 Bytes -> cudaMemcpy"), "Copy Engine", ""},
    };
    for (size_t i = 0; i < COUNT_OF(LINES); i++) {
        struct nccl_tuning tuning = {0};
        assert_true(nccl_log_digest_tuning(&tuning, LINES[i][0]));
        assert_string_equal(tuning.chosen.algorithm, LINES[i][1]);
        assert_string_equal(tuning.chosen.protocol, LINES[i][2]);
    }
}

static void lines_with_bars_need_not_be_the_table(void **state)
{
    (void)state;
    struct nccl_tuning tuning = {0};
    assert_false(nccl_log_digest_tuning(&tuning, LOGGED("threadThresholds 8/8/64 | 16/8/64")));
    assert_false(nccl_log_digest_tuning(&tuning, "    AllReduce |  1  2  1 |\n"));
    assert_int_equal(tuning.column_count, 0);
}

static void only_whole_subsystems_settle_tuning(void **state)
{
    (void)state;
    assert_true(nccl_log_settles_tuning("INIT,tuning") && nccl_log_settles_tuning("ALL") &&
                nccl_log_settles_tuning("^COLL"));
    assert_false(nccl_log_settles_tuning(NULL) || nccl_log_settles_tuning("CALL,ALLOC"));
}

// The values are those that the parser of Open MPI 4.1.4 gives.
static void open_mpi_files_may_have_options_and_block_comments(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"--mca pml ucx", "ucx"},
        {"-mca btl 'self,tcp' -mca pml \"ob1,cm\"\n", "ob1,cm"},
        {"-x FOO=1 --mca pml ucx\n", "ucx"},
        {"--mca pml ucx # --mca pml ob1\n", "ucx"},
        {"pml = ucx\n/*\npml = ob1\n*/\n// pml = cm\n  # --mca pml cm\n", "ucx"},
        {"/* why */ pml = ob1\n", "ob1"},
        {"btl = tcp /*\npml = \"ob1\" # why\n", "\"ob1\" # why"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct settings settings = {&plain_mpi};
        read_settings(&settings, CASES[i][0], true);
        assert_string_equal(settings_get(&settings, "OMPI_MCA_pml"), CASES[i][1]);
        settings_free(&settings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_that_may_work_go_ahead),
        cmocka_unit_test(launches_that_cannot_work_are_refused),
        cmocka_unit_test(lists_follow_nccls_syntax),
        cmocka_unit_test(interfaces_are_chosen_as_the_libraries_do),
        cmocka_unit_test(a_repeated_setting_is_read_as_its_library_reads_it),
        cmocka_unit_test(long_and_many_settings),
        cmocka_unit_test(the_log_names_the_network),
        cmocka_unit_test(each_versions_line_for_a_call_is_read),
        cmocka_unit_test(lines_with_bars_need_not_be_the_table),
        cmocka_unit_test(only_whole_subsystems_settle_tuning),
        cmocka_unit_test(the_user_gets_the_level_that_they_asked_for),
        cmocka_unit_test(open_mpi_files_may_have_options_and_block_comments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
