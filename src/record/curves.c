#include "record/curves.h"

#include "base/sort.h"

static int compare_curves(const struct result_key *a, const struct result_key *b)
{
    int left[] = {a->dtype, a->op, a->root, a->in_place, a->group};
    int right[] = {b->dtype, b->op, b->root, b->in_place, b->group};
    int order = strcmp(a->collective, b->collective);
    for (size_t i = 0; i < COUNT_OF(left) && order == 0; i++)
        order = ORDER(left[i], right[i]);
    return order;
}

static int by_size(const void *bytes, const void *element)
{
    int64_t wanted = *(const int64_t *)bytes;
    const struct result *row = *(const struct result *const *)element;
    return ORDER(wanted, row->key.bytes);
}

static int by_curve_and_size(const void *left, const void *right)
{
    const struct result *a = *(const struct result *const *)left;
    const struct result *b = *(const struct result *const *)right;
    int order = compare_curves(&a->key, &b->key);
    return order ? order : by_size(&a->key.bytes, right);
}

struct curves curves_of(const struct record *record)
{
    struct curves curves = {.rows = NEW_ARRAY(const struct result *, record->result_count)};
    size_t count = 0;
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].key.test == TEST_BANDWIDTH)
            curves.rows[count++] = &record->results[i];
    qsort((void *)curves.rows, count, sizeof(struct result *), by_curve_and_size);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_curves(&curves.rows[i - 1]->key, &curves.rows[i]->key) != 0)
            APPEND(curves.list, curves.count)->rows = &curves.rows[i];
        curves.list[curves.count - 1].count++;
    }
    return curves;
}

void curves_free(struct curves *curves)
{
    free(curves->list);
    free((void *)curves->rows);
    *curves = (struct curves){0};
}

static int by_curve(const void *key, const void *element)
{
    return compare_curves(key, &((const struct curve *)element)->rows[0]->key);
}

const struct curve *curves_find(const struct curves *curves, const struct result_key *key)
{
    if (curves->count == 0)
        return NULL;
    return bsearch(key, curves->list, (size_t)curves->count, sizeof *curves->list, by_curve);
}

const struct result *curve_at(const struct curve *curve, int64_t bytes)
{
    const struct result *const *found = (const struct result *const *)bsearch(
        &bytes, (const void *)curve->rows, (size_t)curve->count, sizeof(struct result *), by_size);
    return found ? *found : NULL;
}

const struct result *curves_row(const struct curves *curves, const struct result_key *key)
{
    const struct curve *curve = curves_find(curves, key);
    return curve ? curve_at(curve, key->bytes) : NULL;
}

bool row_was_measured(const struct result *row)
{
    return row && row->status != RESULT_SKIPPED && row->time_us > 0;
}

int row_ranks(const struct record *record, const struct result *row)
{
    return row->rank_count > 0 ? row->rank_count : record->rank_count;
}

void row_describe(struct text *text, const struct record *record, const struct result *row)
{
    const struct result_key *key = &row->key;
    result_name_case(text, key);
    if (key->in_place)
        text_add(text, " in place");
    if (key->root != NONE)
        text_add(text, " with root %d", key->root);
    if (key->group != NONE && record->split == SPLIT_NODE)
        text_add(text, " on %s",
                 row->rank_count > 0 ? record->ranks[row->per_rank[0].rank].host : "");
    else if (key->group != NONE)
        text_add(text, " in %s %d", split_names[record->split], key->group);
}

void row_blame_node(struct new_finding *finding, const struct record *record,
                    const struct result *row)
{
    for (int i = 0; record->split == SPLIT_NODE && i < row->rank_count; i++)
        finding_blame(finding, row->per_rank[i].rank);
}
