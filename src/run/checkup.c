#include "run/checkup.h"

bool checkup_before_mpi(struct run *run, struct launch launch, enum exit_code *exit_code)
{
    (void)run, (void)launch;
    *exit_code = EXIT_PASS;
    return true;
}

bool checkup_after_connect(struct run *run)
{
    (void)run;
    return true;
}

void checkup_after_tests(struct run *run)
{
    (void)run;
}

void checkup_free(struct run *run)
{
    (void)run;
}
