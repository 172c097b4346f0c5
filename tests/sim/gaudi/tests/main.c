// Runs the suite that the argument names.
#include "gaudi/tests/harness.h"

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const struct suite *const suites[] = {&backend_suite, &hccl_suite, &synapse_suite, NULL};
    for (const struct suite *const *suite = suites; argc == 2 && *suite; suite++)
        if (strcmp(argv[1], (*suite)->name) == 0)
            return run_suite(*suite) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    sim_die("name a suite: backend, hccl or synapse");
}
