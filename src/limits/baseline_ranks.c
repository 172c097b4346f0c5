// Who is who in two runs.
#include "limits/baseline.h"

#include "base/sort.h"

int *baseline_match_ranks(const struct record *from, const struct record *to, enum match match)
{
    size_t offset = match == BY_HOST ? offsetof(struct rank_record, host)
                                     : offsetof(struct rank_record, device.uuid);
    struct sorted_name *known = sort_names(to->ranks, to->rank_count, sizeof *to->ranks, offset);
    int *matches = NEW_ARRAY(int, from->rank_count);
    for (int rank = 0; rank < from->rank_count; rank++) {
        const char *name = (const char *)&from->ranks[rank] + offset;
        // A name need not be unique, so the same rank comes first.
        bool is_same =
            rank < to->rank_count && strcmp((const char *)&to->ranks[rank] + offset, name) == 0;
        matches[rank] = !*name    ? NONE
                        : is_same ? rank
                                  : sort_find_name(known, to->rank_count, name);
    }
    free(known);
    return matches;
}
