#include "run/inputs.h"

void inputs_read_early(struct run *run)
{
    (void)run;
}

bool inputs_load(struct run *run)
{
    (void)run;
    return true;
}

bool inputs_apply(struct run *run)
{
    (void)run;
    return true;
}

void inputs_judge(const struct inputs *inputs, const struct options *options, struct record *record)
{
    (void)inputs, (void)options, (void)record;
}

void inputs_free(struct run *run)
{
    (void)run;
}
