// The collectives of a training step.
#ifndef SUITE_REPLAY_H
#define SUITE_REPLAY_H

#include "suite/session.h"

// For session->test, which is TEST_DDP or TEST_FSDP.
void test_replay(struct session *session);

// Local. The arena that the largest call takes, or 0 if no replay was asked for. The arena is made
// this large if there is room; sizes_fit() tells whether there was.
uint64_t replay_arena_bytes(const struct session *session);

#endif
