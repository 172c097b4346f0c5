// An input file that only one rank, any one, has to be able to read.
#ifndef MEASURE_SHARED_FILE_H
#define MEASURE_SHARED_FILE_H

#include "base/input_file.h"
#include "measure/session.h"

enum audience { TO_ALL_RANKS, TO_RECORDERS };

// Gives the bytes of `path` to the audience; `file` stays empty on other ranks. They come from
// `owner`, who has already tried to read them into `file`, or for NONE from the lowest rank that
// can. Failing that, all return false with "PATH: cause" added to `problem`. `limit` is below 2
// GiB.
bool shared_file_load(struct session *session, int owner, const char *path, size_t limit,
                      enum audience audience, struct input_file *file, struct text *problem);

#endif
