#include "doctor/placement.h"

#include "base/hash.h"

uint64_t placement_view(const struct device_survey *survey)
{
    uint64_t view = 0;
    for (int i = 0; i < survey->count; i++)
        view = hash_string(view, survey->devices[i].uuid);
    return view;
}

struct assignment placement_assign(const uint64_t *views, int local_size, int local_rank,
                                   int visible)
{
    struct assignment assignment = {.visible = visible};
    for (int other = 0; other < local_size; other++) {
        assignment.sharers += views[other] == views[local_rank];
        assignment.turn += views[other] == views[local_rank] && other < local_rank;
    }
    return assignment;
}

int placement_device(struct assignment assignment, bool may_share)
{
    if (assignment.turn < assignment.visible)
        return assignment.turn;
    return may_share && assignment.visible > 0 ? assignment.turn % assignment.visible : NONE;
}
