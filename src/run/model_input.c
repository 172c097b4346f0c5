#include "run/model_input.h"

bool model_input_load(struct run *run)
{
    (void)run;
    return true;
}

void model_input_free(struct run *run)
{
    (void)run;
}
