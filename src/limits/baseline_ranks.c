// Who is who in two runs.
#include "limits/baseline.h"

#include "base/sort.h"

struct named_rank {
    const char *name; // first, for by_string()
    int rank;
};

static struct named_rank name_rank(const struct record *record, int rank, enum match match)
{
    const struct rank_record *own = &record->ranks[rank];
    return (struct named_rank){match == BY_HOST ? own->host : own->device.uuid, rank};
}

int *baseline_match_ranks(const struct record *from, const struct record *to, enum match match)
{
    struct named_rank *known = NEW_ARRAY(struct named_rank, to->rank_count);
    for (int rank = 0; rank < to->rank_count; rank++)
        known[rank] = name_rank(to, rank, match);
    qsort(known, (size_t)to->rank_count, sizeof *known, by_string);
    int *matches = NEW_ARRAY(int, from->rank_count);
    for (int rank = 0; rank < from->rank_count; rank++) {
        struct named_rank own = name_rank(from, rank, match);
        const struct named_rank *same =
            bsearch(&own, known, (size_t)to->rank_count, sizeof *known, by_string);
        // A name need not be unique, so the same rank comes first.
        if (rank < to->rank_count && strcmp(name_rank(to, rank, match).name, own.name) == 0)
            same = &own;
        matches[rank] = same && own.name[0] ? same->rank : NONE;
    }
    free(known);
    return matches;
}
