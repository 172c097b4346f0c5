#include "tests/scenario.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_RANKS = 128, TIME_LIMIT_SECONDS = 60 };

static struct meeting {
    pthread_barrier_t barrier;
    char shared[2048];
} * meeting;

const struct scenario *scenario;
int rank;

void fail_check(const char *file, int line, const char *text)
{
    sim_log("%s:%d: rank %d: %s", file, line, rank, text);
    _exit(EXIT_FAILURE);
}

void check_equal(const char *file, int line, const char *text, long long actual, long long wanted)
{
    if (actual == wanted)
        return;
    char message[400];
    sim_format(message, sizeof message, "%s is %lld, not %lld", text, actual, wanted);
    fail_check(file, line, message);
}

int rank_count(void)
{
    return scenario->ranks ? scenario->ranks : 1;
}

int ranks_per_host(void)
{
    return scenario->ranks_per_host ? scenario->ranks_per_host : rank_count();
}

void set_number(const char *variable, int value)
{
    char text[16];
    sim_format(text, sizeof text, "%d", value);
    OK(setenv(variable, text, 1));
}

static void set_environment(void)
{
    OK(clearenv());
    set_number("PMI_RANK", rank);
    set_vendor_environment();
    if (scenario->fault)
        OK(setenv("DDPSIM_FAULT", scenario->fault, 1));
    static char settings[256];
    sim_format(settings, sizeof settings, "%s", scenario->environment ? scenario->environment : "");
    for (char *rest = settings; rest && *rest;)
        OK(putenv(strsep(&rest, " ")));
}

static _Noreturn void be_rank(int own_rank)
{
    rank = own_rank;
    // cmocka's handler would carry on with the next test, in this process.
    CHECK(signal(SIGSEGV, SIG_DFL) != SIG_ERR);
    OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    alarm(TIME_LIMIT_SECONDS);
    set_environment();
    scenario->run();
    exit(EXIT_SUCCESS);
}

static bool ended_as_expected(int status)
{
    if (scenario->signal)
        return WIFSIGNALED(status) && WTERMSIG(status) == scenario->signal;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

// After one failure the others may wait for ever, so they are ended.
static int count_failures(pid_t *children)
{
    int failures = 0;
    for (int left = rank_count(); left > 0; left--) {
        int status = 0;
        pid_t ended = wait(&status);
        assert_true(ended > 0);
        failures += !ended_as_expected(status);
        for (int i = 0; i < rank_count(); i++) {
            if (children[i] == ended)
                children[i] = 0;
            if (children[i] > 0 && failures > 0)
                assert_int_equal(kill(children[i], SIGKILL), 0);
        }
    }
    return failures;
}

static void run_scenario(void **state)
{
    scenario = *state;
    meeting =
        mmap(NULL, sizeof *meeting, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(meeting != MAP_FAILED);
    pthread_barrierattr_t shared;
    assert_int_equal(pthread_barrierattr_init(&shared), 0);
    assert_int_equal(pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED), 0);
    assert_int_equal(pthread_barrier_init(&meeting->barrier, &shared, (unsigned)rank_count()), 0);
    assert_int_equal(fflush(NULL), 0);

    pid_t children[MAX_RANKS] = {0};
    for (int i = 0; i < rank_count(); i++) {
        children[i] = fork();
        assert_true(children[i] >= 0);
        if (children[i] == 0)
            be_rank(i);
    }
    assert_int_equal(count_failures(children), 0);
    assert_int_equal(munmap(meeting, sizeof *meeting), 0);
}

int run_suite(const struct suite *suite)
{
    struct CMUnitTest *tests = sim_allocate(suite->count * sizeof *tests);
    for (size_t i = 0; i < suite->count; i++) {
        const struct scenario *each = &suite->scenarios[i];
        const char *setting = each->fault ? each->fault : each->environment;
        tests[i] = (struct CMUnitTest){.name = each->name ? each->name : setting,
                                       .test_func = run_scenario,
                                       .initial_state = (void *)each};
    }
    int failures = _cmocka_run_group_tests(suite->name, tests, suite->count, NULL, NULL);
    free(tests);
    return failures;
}

void meet_ranks(void)
{
    int status = pthread_barrier_wait(&meeting->barrier);
    CHECK(status == 0 || status == PTHREAD_BARRIER_SERIAL_THREAD);
}

void share_bytes_of(int maker, void *data, size_t bytes)
{
    CHECK(bytes <= sizeof meeting->shared);
    if (rank == maker)
        memcpy(meeting->shared, data, bytes);
    meet_ranks();
    memcpy(data, meeting->shared, bytes);
    meet_ranks();
}

void pause_ms(unsigned milliseconds)
{
    sim_sleep_until(sim_now_ns() + milliseconds * UINT64_C(1000000));
}
