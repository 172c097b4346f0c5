// Runs the suite that the argument names, or all of them.
#include "tests/harness.h"

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const struct suite *const suites[] = {
        &arithmetic_suite, &collectives_suite, &devices_suite, &faults_suite, &graphs_suite,
        &log_suite,        &nccl_suite,        &runtime_suite, &timing_suite, NULL};
    int suites_run = 0;
    int failures = 0;
    for (const struct suite *const *suite = suites; *suite; suite++) {
        if (argc < 2 || strcmp(argv[1], (*suite)->name) == 0) {
            failures += run_suite(*suite);
            suites_run++;
        }
    }
    return suites_run > 0 && failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
