#include "suite/replay.h"

void test_replay(struct session *session)
{
    (void)session;
}

uint64_t replay_arena_bytes(const struct session *session)
{
    (void)session;
    return 0;
}
