// Which sign is the first cause, and whom it names.
#pragma once

#include "explain/evidence.h"

// Both ascending, without repeats. The names are the evidence's.
struct party {
    int *ranks;
    const char **hosts;
    int rank_count, host_count;
};

// The cause; else an error that is worth showing, with a weight from WEIGHT_ECHO on; else NONE.
int explain_first_sign(const struct evidence *evidence);

// Those at fault, or under BLAME_NOBODY those who reported it.
struct party explain_party(const struct evidence *evidence, enum sign sign);
void party_free(struct party *party);
