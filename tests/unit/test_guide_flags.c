// Flags of the kinds that vendors' and clouds' guides give for nccl-tests and rccl-tests.
#include "cli/table.h"
#include "lines.h"

#define K (INT64_C(1) << 10)
#define M (K * K)
#define G (K * M)

static const struct catalog CATALOG = {(const char *const[]){"auto", NULL},
                                       (const char *const[]){"allreduce", NULL},
                                       (const char *const[]){"all_reduce_perf", NULL}};

static const struct guide {
    const char *flags;
    int64_t first, last, step; // the step is NONE where sizes are multiplied
    int64_t iterations, ranks;
} GUIDES[] = {
    // NVIDIA
    {"-b 8 -e 128M -f 2 -g 8", 8, 128 * M, NONE, 20, 8},
    {"-b 8 -e 8G -f 2 -g 1", 8, 8 * G, NONE, 20, 1},
    {"--nthreads 1 --ngpus 1 --minbytes 32M --maxbytes 32M --stepbytes 1M --op sum --datatype "
     "float --root 0 --iters 20 --warmup_iters 5 --agg_iters 1 --average 1 --parallel_init 0 "
     "--check 1 --blocking 0 --cudagraph 0",
     32 * M, 32 * M, M, 20, 1},
    {"--ngpus 8 --minbytes 1k --maxbytes 16G --stepfactor 2 --stepbytes 1M --iters 100 "
     "--warmup_iters 50 --agg_iters 1 --parallel_init 0 --blocking 0",
     K, 16 * G, NONE, 100, 8},
    // AWS
    {"-b 8 -e 16G -f 2 -g 1 -c 1 -n 100", 8, 16 * G, NONE, 100, 1},
    {"-b 8 -e 2G -f 2 -g 1 -c 1 -n 100", 8, 2 * G, NONE, 100, 1},
    {"-g 8 -b 256M -e 256M", 256 * M, 256 * M, M, 20, 8},
    // Google
    {"-b 1K -e 8G -f 2 -g 1 -w 5 --iters 100 -c 1", K, 8 * G, NONE, 100, 1},
    {"-b 1G -e 8G -f 2 -g 1 -w 5 --iters 100 -c 0", G, 8 * G, NONE, 100, 1},
    {"-b 0 -e 8G -f 2 -g 1 -w 0 --iters 10", 0, 8 * G, NONE, 10, 1},
    // Azure
    {"-b 16G -f 2 -g 1 -e 16G -c 1", 16 * G, 16 * G, NONE, 20, 1},
    // Oracle
    {"-b8 -e 4G -f 2 -n 100", 8, 4 * G, NONE, 100, 1},
    {"-b1G -e10G -i9663676416 -n 100", G, 10 * G, 9 * G, 100, 1},
    {"-b 1G -e 16G -g 8 -n 50 -f 2", G, 16 * G, NONE, 50, 8},
    // CoreWeave
    {"-b 512M -e 8G -f 2 -g 1", 512 * M, 8 * G, NONE, 20, 1},
    // Nebius
    {"-b 1 -e 1 -g 1 -N 0", 1, 1, M, 20, 1},
    // AMD
    {"-b 8 -e 8g -f 2 -g 1", 8, 8 * G, NONE, 20, 1},
    {"-b 8 -e 128M -f 2 -g 4", 8, 128 * M, NONE, 20, 4},
    {"-b 4M -e 4M -f 2 -t 8 -g 1 -n 5 -w 2 -c 0 -m 10", 4 * M, 4 * M, NONE, 5, 8},
    // Cornelis
    {"-b 4 -e 1073741824 -f 2 -g 1", 4, G, NONE, 20, 1},
    // Every other flag of the two programs, and other spellings
    {"-Y coarse -O 1 -s 1 -F 0 -E 0 -q 0", 32 * M, 32 * M, M, 20, 1},
    {"-p 0 -y 0 -C 0 -S 0 -x 0 -D 0 -V 16 -M 0 -u 0 -I 0 -K 0", 32 * M, 32 * M, M, 20, 1},
    {"--stream_null=0 --report_cputime=0 -M0 -T 0 -R 0", 32 * M, 32 * M, M, 20, 1},
    {"-t 2 -g 4 -p 1 -e 64M", 32 * M, 64 * M, M, 20, 8},
    {"-b 16GB -e 16GB -f 0", 16 * G, 16 * G, M, 20, 1},
    {"-b 1M -e 1G -f 4 -i 0", M, G, NONE, 20, 1},
    {"-b 8 -e 1M -f 2 -z 1 -a 3", 8, M, NONE, 20, 1},
    {"-b 8 -e 1M -f 2 -G 100 -m 4 -R 2 -d bfloat16", 8, M, NONE, 20, 1},
    {"-b 0.5G -e 1.5G -i 0.5G -d all -o all -r -1", G / 2, 3 * G / 2, G / 2, 20, 1},
    {"-g all -T 600", 32 * M, 32 * M, M, 20, ALL},
};

struct line {
    char words[512], *argv[64];
    int argc;
};

static void split(struct line *line, const char *flags)
{
    PUT(line->words, "/opt/all_reduce_perf_mpi %s", flags);
    line->argc = 0;
    for (char *rest = line->words; rest;)
        line->argv[line->argc++] = strsep(&rest, " ");
}

static void test_each_is_read_as_nccl_tests_reads_it(void **state)
{
    (void)state;
    for (const struct guide *guide = GUIDES; guide < GUIDES + COUNT_OF(GUIDES); guide++) {
        struct line line;
        split(&line, guide->flags);
        struct options options;
        struct text why = {0};
        if (!options_parse(&options, &CATALOG, line.argc, line.argv, &why) ||
            options.min_bytes != guide->first || options.max_bytes != guide->last ||
            options_step_bytes(&options) != guide->step ||
            options.iterations != guide->iterations || options_ranks(&options) != guide->ranks)
            fail_msg("'%s' is misread: %s", guide->flags, text_chars(&why));
    }
}

static void test_the_ranks_get_every_word_but_those_that_count_them(void **state)
{
    (void)state;
    struct line line;
    split(&line, "-g 8 -G 2 --ngpus=all -t2 --tests links --nthreads 1 -T 5 --json g -gall");
    char **words = options_without_ranks(line.argc, line.argv);
    struct text kept = {0};
    for (char **word = words; *word; word++)
        text_add(&kept, "%s ", *word);
    assert_string_equal(kept.chars, "/opt/all_reduce_perf_mpi -G 2 --tests links -T 5 --json g ");
    text_free(&kept);
    free((void *)words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_is_read_as_nccl_tests_reads_it),
        cmocka_unit_test(test_the_ranks_get_every_word_but_those_that_count_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
