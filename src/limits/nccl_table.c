// Which collective a table of nccl-tests is of. Its rows rule most out, and names settle the rest.
#include "limits/nccl_log.h"

#include "table/heading.h"

enum trait { REDUCES = 1, HAS_ROOT = 2, HAS_SHARES = 4, ANY_OP = 8, NOT_IN_PLACE = 16 };

static const struct kind {
    const char *name;
    int traits;
    int passes; // the bus factor is this times (n - 1) / n, or else 1
} KINDS[] = {
    {"allreduce", REDUCES, 2},
    {"reduce", REDUCES | HAS_ROOT, 0},
    {"broadcast", HAS_ROOT, 0},
    {"reducescatter", REDUCES | HAS_SHARES, 1},
    {"allgather", HAS_SHARES, 1},
    {"alltoall", HAS_SHARES | ANY_OP | NOT_IN_PLACE, 1},
    {"sendrecv", ANY_OP | NOT_IN_PLACE, 0},
    {"gather", HAS_SHARES | HAS_ROOT, 1},
    {"scatter", HAS_SHARES | HAS_ROOT, 1},
    {"hypercube", HAS_SHARES, 1}, // the last: it is taken only by name
};

static double bus_factor(const struct kind *kind, int ranks)
{
    return kind->passes ? kind->passes * (ranks - 1.0) / ranks : 1;
}

static bool fits(const struct kind *kind, const struct nccl_table *table)
{
    const struct result *row = table->largest;
    const struct result_key *key = &row->key;
    int64_t shares = kind->traits & HAS_SHARES ? table->ranks : 1;
    double busbw_gb_s = row->algbw_gb_s * bus_factor(kind, table->ranks);
    return (kind->traits & ANY_OP || (key->op != NONE) == !!(kind->traits & REDUCES)) &&
           (key->root != NONE) == !!(kind->traits & HAS_ROOT) &&
           key->count == key->bytes / dtype_size(key->dtype) / shares &&
           fabs(row->busbw_gb_s - busbw_gb_s) <= 0.01 + 0.05 * busbw_gb_s;
}

static bool is_named(const struct kind *kind, const char *text, const char *before)
{
    char pattern[NAME_BYTES];
    PUT(pattern, "%s%s*", before, kind->name);
    return heading_matches(basename(text), pattern);
}

bool nccl_table_identify(const struct nccl_table *table, struct result *rows, int count,
                         struct text *why)
{
    // The kinds that fit, by the strength of what else speaks for each.
    const struct kind *best = NULL, *rival = NULL;
    int best_score = NONE;
    for (const struct kind *kind = KINDS; kind < KINDS + COUNT_OF(KINDS); kind++) {
        int score = 4 * is_named(kind, table->program, "") + 2 * is_named(kind, table->file, "*");
        if (!fits(kind, table) || (score == 0 && kind == &KINDS[COUNT_OF(KINDS) - 1]))
            continue;
        score += kind->traits & NOT_IN_PLACE ? table->checks_one : table->checks_both;
        rival = score == best_score ? kind : score > best_score ? NULL : rival;
        if (score > best_score) {
            best = kind;
            best_score = score;
        }
    }
    if (!best)
        return text_complain(why, "the table fits no collective on the %d rank%s listed above it",
                             table->ranks, plural(table->ranks));
    if (rival)
        return text_complain(
            why, "the table could be of %s or of %s; put the right one in the file's name",
            best->name, rival->name);
    for (struct result *row = rows; row < END_OF(rows, count); row++) {
        PUT(row->key.collective, "%s", best->name);
        row->key.op = best->traits & REDUCES ? row->key.op : NONE;
        row->busbw_gb_s = row->algbw_gb_s * bus_factor(best, table->ranks);
    }
    return true;
}
