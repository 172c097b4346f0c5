// The model of --tests ddp and fsdp.
#ifndef RUN_MODEL_INPUT_H
#define RUN_MODEL_INPUT_H

#include "run/run.h"

// Collective. Sets the session's model if a test needs one. False, with the usage error on record
// (see setup_agree_on_usage), if it cannot be had.
bool model_input_load(struct run *run);
void model_input_free(struct run *run);

#endif
