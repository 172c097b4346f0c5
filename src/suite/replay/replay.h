// The collectives of a training step.
#ifndef SUITE_REPLAY_REPLAY_H
#define SUITE_REPLAY_REPLAY_H

#include "measure/session.h"

// For session->test, which is TEST_DDP or TEST_FSDP.
void test_replay(struct session *session);

// Local. The arena for the largest call of the replays that there is room for; 0 if there are none.
uint64_t replay_arena_bytes(const struct session *session);

#endif
