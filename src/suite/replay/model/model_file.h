// A model from a table of `name`, `shape` and `group`.
#ifndef SUITE_REPLAY_MODEL_MODEL_FILE_H
#define SUITE_REPLAY_MODEL_MODEL_FILE_H

#include "suite/replay/model/model.h"

// False, with "FILE:LINE: cause" in `problem`, unless all of it can be read. Free the model either
// way.
bool model_read(struct model *model, const char *file, const char *bytes, size_t size,
                struct text *problem);

#endif
