#include "doctor/placement.h"

#include "base/hash.h"

uint64_t placement_view(const struct device_survey *survey)
{
    uint64_t view = 0;
    for (int i = 0; i < survey->count; i++)
        view = hash_string(view, survey->devices[i].uuid);
    return view;
}

struct seat placement_seat(const uint64_t *views, int local_size, int local_rank, int visible)
{
    struct seat seat = {.visible = visible};
    for (int other = 0; other < local_size; other++) {
        seat.rivals += views[other] == views[local_rank];
        seat.turn += views[other] == views[local_rank] && other < local_rank;
    }
    return seat;
}

int placement_device(struct seat seat, bool may_share)
{
    if (seat.turn < seat.visible)
        return seat.turn;
    return may_share && seat.visible > 0 ? seat.turn % seat.visible : NONE;
}
