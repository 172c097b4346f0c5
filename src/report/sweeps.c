#include "report/sweeps.h"

#include "base/alloc.h"
#include "base/sort.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int compare_sweeps(const struct result_key *a, const struct result_key *b)
{
    int order = strcmp(a->collective, b->collective);
    return order ? order : a->dtype != b->dtype ? ORDER(a->dtype, b->dtype) : ORDER(a->op, b->op);
}

static int compare_points(const struct result_key *a, const struct result_key *b)
{
    int order = compare_sweeps(a, b);
    order = order ? order : ORDER(a->in_place, b->in_place);
    return order ? order : ORDER(a->bytes, b->bytes);
}

static int compare_keys(const struct result_key *a, const struct result_key *b)
{
    int order = compare_points(a, b);
    order = order ? order : ORDER(a->root, b->root);
    order = order ? order : ORDER(a->group, b->group);
    return order ? order : ORDER(a->test, b->test);
}

static int by_result_key(const void *left, const void *right)
{
    return compare_keys(&(*(const struct result *const *)left)->key,
                        &(*(const struct result *const *)right)->key);
}

static int by_mark_key(const void *left, const void *right)
{
    return compare_keys(&(*(const struct mark *const *)left)->key,
                        &(*(const struct mark *const *)right)->key);
}

static int by_first_row(const void *left, const void *right)
{
    return ORDER(((const struct sweep *)left)->first, ((const struct sweep *)right)->first);
}

static void add_row(struct sweep *sweep, const struct result *row)
{
    struct sweep_point *point = sweep->count ? &sweep->points[sweep->count - 1] : NULL;
    if (!point || compare_points(&point->slowest->key, &row->key) != 0) {
        point = APPEND(sweep->points, sweep->count);
        *point = (struct sweep_point){row, row, .wrong = NONE};
    }
    if (row->time_us > point->slowest->time_us || isnan(point->slowest->time_us))
        point->slowest = row;
    if (row->time_us < point->fastest->time_us || isnan(point->fastest->time_us))
        point->fastest = row;
    if (row->wrong != NONE &&
        __builtin_add_overflow(point->wrong == NONE ? 0 : point->wrong, row->wrong, &point->wrong))
        point->wrong = INT64_MAX;
    point->has_failed |= row->status == RESULT_FAIL;
    sweep->first = row < sweep->first ? row : sweep->first;
}

struct sweep_list sweeps_of(const struct record *record)
{
    const struct result **rows = NEW_ARRAY(const struct result *, record->result_count);
    int count = 0;
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->key.test == TEST_BANDWIDTH && row->status != RESULT_SKIPPED && row->key.bytes >= 0)
            rows[count++] = row;
    }
    qsort((void *)rows, (size_t)count, sizeof(void *), by_result_key);
    struct sweep_list list = {0};
    for (int i = 0; i < count; i++) {
        if (i == 0 || compare_sweeps(&rows[i - 1]->key, &rows[i]->key) != 0)
            APPEND(list.sweeps, list.count)->first = rows[i];
        add_row(&list.sweeps[list.count - 1], rows[i]);
    }
    free((void *)rows);
    if (list.count > 1)
        qsort(list.sweeps, (size_t)list.count, sizeof *list.sweeps, by_first_row);
    return list;
}

void sweeps_free(struct sweep_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->sweeps[i].points);
    free(list->sweeps);
}

bool sweep_has(const struct sweep *sweep, const struct result_key *key)
{
    return compare_sweeps(&sweep->first->key, key) == 0;
}

struct mark_index mark_index_of(const struct record *record)
{
    struct mark_index index = {.by_key = NEW_ARRAY(const struct mark *, record->mark_count)};
    for (int i = 0; i < record->mark_count; i++)
        if (record->marks[i].kind != MARK_FOR_INFORMATION)
            index.by_key[index.count++] = &record->marks[i];
    qsort((void *)index.by_key, (size_t)index.count, sizeof(void *), by_mark_key);
    return index;
}

void mark_index_free(struct mark_index *index)
{
    free((void *)index->by_key);
}

struct mark marks_none(void)
{
    return (struct mark){
        .status = NONE, .min_busbw_gb_s = NAN, .max_time_us = NAN, .baseline_busbw_gb_s = NAN};
}

struct mark marks_for(const struct mark_index *index, const struct result_key *key)
{
    int at = 0;
    for (int end = index->count; at < end;) {
        int middle = at + (end - at) / 2;
        if (compare_keys(&index->by_key[middle]->key, key) < 0)
            at = middle + 1;
        else
            end = middle;
    }
    struct mark all = marks_none();
    for (; at < index->count && compare_keys(&index->by_key[at]->key, key) == 0; at++) {
        const struct mark *mark = index->by_key[at];
        all.status = mark->status > all.status ? mark->status : all.status;
        all.min_busbw_gb_s = fmax(all.min_busbw_gb_s, mark->min_busbw_gb_s);
        all.max_time_us = fmin(all.max_time_us, mark->max_time_us);
        all.baseline_busbw_gb_s = fmax(all.baseline_busbw_gb_s, mark->baseline_busbw_gb_s);
    }
    return all;
}
