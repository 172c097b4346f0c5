// An input file that only one rank, any one, has to be able to read.
#ifndef RUN_SHARED_FILE_H
#define RUN_SHARED_FILE_H

#include "base/input_file.h"
#include "job/job.h"

enum audience { TO_ALL_RANKS, TO_RECORDERS };

// Collective. The lowest rank that can read `path` gives its bytes to the audience; `file` stays
// empty on other ranks. If none can, all return false with "PATH: cause" added to `problem`.
// `limit` is below 2 GiB.
bool shared_file_load(struct job *job, const char *path, size_t limit, enum audience audience,
                      struct input_file *file, struct text *problem);

// The same for a file that rank `owner` has already tried to read into `file`.
bool shared_file_pass_on(struct job *job, int owner, const char *path, size_t limit,
                         enum audience audience, struct input_file *file, struct text *problem);

#endif
