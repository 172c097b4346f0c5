// A round robin: over all its rounds everyone meets everyone once. With an odd number of members,
// each sits out one round.
#pragma once

#include "record/record.h"

static inline int tournament_rounds(int members)
{
    return members < 2 ? 0 : members - 1 + members % 2;
}

// NONE when sitting out.
static inline int tournament_partner(int members, int round, int member)
{
    // The circle method: one place stands still, and with an odd number that place is empty.
    int circle = tournament_rounds(members);
    if (round >= circle)
        return NONE;
    if (member == circle)
        return round;
    int partner = (int)((2 * (int64_t)round + circle - member) % circle);
    return partner != member ? partner : circle < members ? circle : NONE;
}
