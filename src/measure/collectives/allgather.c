// Each rank holds a share of one array, and every rank gets it all.
#include "measure/collective.h"

const struct collective allgather_collective = {
    .name = "allgather",
    .program = "all_gather_perf",
    .kind = CALL_ALLGATHER,
    .receives_shares = true,
    .has_common_output = true,
    .bus_factor = bus_factor_of_shares,
    .input = own_share,
    .output = all_shares,
};
