// A way round a broken network: MPI's name service, which the launcher runs over connections of its
// own. Its calls can block, so each use has a thread, and is never freed.
#pragma once

#include <stddef.h>

// Offers this rank's `bytes` on a topic, and looks for a few seconds for those of `wanted` ranks.
struct relay *relay_start(const char *topic, int rank, const void *mine, size_t bytes,
                          const int *wanted, int count);

// What has come from wanted rank number `index`, or NULL.
const void *relay_read(const struct relay *relay, int index);
