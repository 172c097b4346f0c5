#include "run/input_plan.h"

#include "base/alloc.h"
#include "limits/marks.h"
#include "measure/sizes.h"
#include "record/curves.h"
#include "suite/sweep/groups.h"

#include <stdlib.h>
#include <string.h>

static int collective_index(const char *name)
{
    for (int i = 0; i < collective_count; i++)
        if (strcmp(collectives[i]->name, name) == 0)
            return i;
    return NONE;
}

int64_t plan_round_size(const struct result_key *sweep, int64_t bytes, int ranks, int widest)
{
    int index = collective_index(sweep->collective);
    if (index == NONE || sweep->dtype == NONE || widest < 1)
        return bytes;
    struct trial trial = {.collective = collectives[index], .dtype = (enum dtype)sweep->dtype};
    trial.count = collective_count_for(&trial, (uint64_t)bytes, widest);
    return (int64_t)collective_bytes(&trial, ranks);
}

static bool has_sweep(const struct plan *plan, const struct result_key *key)
{
    for (int i = plan->sweep_count; i-- > 0;)
        if (plan->sweeps[i].dtype == key->dtype && plan->sweeps[i].op == key->op &&
            strcmp(plan->sweeps[i].collective, key->collective) == 0)
            return true;
    return false;
}

static void add_sweep(struct plan *plan, const struct result_key *key)
{
    if (!has_sweep(plan, key))
        *APPEND(plan->sweeps, plan->sweep_count) = *key;
}

struct plan plan_of_run(const struct session *session, const struct record *record)
{
    const struct options *options = session->options;
    int *group_of = NEW_ARRAY(int, record->rank_count);
    for (int rank = 0; options->split != SPLIT_NONE && rank < record->rank_count; rank++)
        group_of[rank] = groups_colour_of(session, rank);
    struct plan plan = {.teams = teams_of(record, group_of)};
    free(group_of);

    choice_set dtypes = options->dtypes ? options->dtypes : 1 << DTYPE_FLOAT32;
    choice_set ops = options->ops ? options->ops : 1 << OP_SUM;
    for (int i = 0; is_chosen(options->tests, TEST_BANDWIDTH) && i < collective_count; i++) {
        for (int choice = 0; choice < DTYPE_COUNT * OP_COUNT; choice++) {
            struct result_key key = {.dtype = choice / OP_COUNT, .op = choice % OP_COUNT};
            if (!is_chosen(options->collectives, i) || !is_chosen(dtypes, key.dtype) ||
                !is_chosen(ops, key.op))
                continue;
            PUT(key.collective, "%s", collectives[i]->name);
            key.op = collectives[i]->reduces ? key.op : NONE;
            add_sweep(&plan, &key);
        }
    }
    return plan;
}

struct plan plan_of_stored(const struct record *record)
{
    struct plan plan = {.teams = teams_measured(record)};
    for (int i = 0; i < record->result_count; i++) {
        const struct result_key *key = &record->results[i].key;
        if (key->test == TEST_BANDWIDTH && collective_index(key->collective) != NONE)
            add_sweep(&plan, key);
    }
    return plan;
}

void plan_free(struct plan *plan)
{
    free(plan->sweeps);
    free(plan->wanted);
    teams_free(&plan->teams);
    *plan = (struct plan){0};
}

static void explain_none_applies(const struct plan *plan, const struct criteria *criteria,
                                 const struct record *record, struct text *why)
{
    text_add(why, "%s: no row applies to this run, which ", criteria->name);
    if (plan->sweep_count == 0 || plan->teams.count == 0) {
        text_add(why, "has no bandwidth test");
        return;
    }
    struct result first = result_blank(&plan->sweeps[0]);
    first.key.in_place = false;
    first.key.root = first.key.group = NONE;
    text_add(why, "sweeps ");
    row_describe(why, record, &first);
    if (plan->sweep_count > 1)
        text_add(why, " and %d more", plan->sweep_count - 1);
    const struct team *team = &plan->teams.list[0];
    text_add(why, " with %s%d rank%s on %d node%s, on %s",
             record->split == SPLIT_NONE ? "" : "groups such as ", team->rank_count,
             plural(team->rank_count), team->node_count, plural(team->node_count),
             !team->device     ? "devices of several kinds"
             : team->device[0] ? team->device
                               : "host memory");
    if (plan->teams.widest == 1)
        text_add(why, "; one rank has no bus bandwidth");
    else if (criteria->rows[0].line == 0)
        text_add(why, "; marks are published for allreduce float32 sum on one node of 8 "
                      "A100-SXM4, H100 80GB HBM3 or H200 (see --split node)");
}

// How many sweeps the row suits, or NONE if one of them cannot measure its size.
static int want_size(struct plan *plan, const struct criterion *row)
{
    int suited = 0, widest = plan->teams.widest;
    for (int i = 0; i < plan->sweep_count; i++) {
        const struct result_key *sweep = &plan->sweeps[i];
        if (!criterion_suits(row, sweep))
            continue;
        if (plan_round_size(sweep, row->bytes, widest, widest) == 0)
            return NONE;
        suited++;
        *APPEND(plan->wanted, plan->wanted_count) = (struct wanted_size){
            collective_index(sweep->collective), sweep->dtype, sweep->op, (uint64_t)row->bytes};
    }
    return suited;
}

struct left_out {
    int count, first_line;
};

static void leave_out(struct left_out *rows, const struct criterion *row)
{
    if (rows->count++ == 0)
        rows->first_line = row->line;
}

// A mistyped row must not go unnoticed behind one that is met. Published marks have no line.
static void note_left_out(struct record *record, struct left_out rows, const char *why)
{
    if (rows.first_line > 0)
        marks_note(record, MARK_CRITERIA, "%d row%s left out, %s line %d, as %s %s.", rows.count,
                   plural(rows.count), rows.count == 1 ? "at" : "from", rows.first_line,
                   rows.count == 1 ? "it is" : "they are", why);
}

bool plan_apply_criteria(struct plan *plan, const struct criteria *criteria, struct record *record,
                         struct text *why)
{
    struct left_out unfit = {0}, unswept = {0};
    for (int i = 0; i < criteria->count; i++) {
        const struct criterion *row = &criteria->rows[i];
        if (!criterion_first_fit(row, record, &plan->teams)) {
            leave_out(&unfit, row);
            continue;
        }
        int suited = want_size(plan, row);
        if (suited == NONE) {
            text_add(why, "%s:%d: %s is too small for %s on %d rank%s", criteria->name, row->line,
                     label_bytes((uint64_t)row->bytes).chars, row->collective, plan->teams.widest,
                     plural(plan->teams.widest));
            return false;
        }
        if (suited == 0)
            leave_out(&unswept, row);
    }
    if (plan->wanted_count == 0) {
        explain_none_applies(plan, criteria, record, why);
        return false;
    }
    note_left_out(record, unfit, "for another scale or device");
    note_left_out(record, unswept, "for what --collective, -d and -o do not choose");
    return true;
}

// The first of the ascending sizes that is at least `bytes`, or 0.
static int64_t size_from(const int64_t *sizes, int count, int64_t bytes)
{
    int low = 0;
    for (int high = count; low < high;) {
        int middle = (low + high) / 2;
        if (sizes[middle] < bytes)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? sizes[low] : 0;
}

bool plan_meets_baseline(const struct plan *plan, const struct session *session,
                         const struct record *baseline)
{
    // The sizes that pass marks add are few, so any collective's are taken as everyone's.
    int64_t *sizes = NULL;
    int count = 0;
    struct wanted_size *wanted = NEW_ARRAY(struct wanted_size, plan->wanted_count);
    for (int i = 0; i < plan->wanted_count; i++)
        wanted[i] = (struct wanted_size){NONE, NONE, NONE, plan->wanted[i].bytes};
    struct session preview = *session;
    preview.wanted_sizes = wanted;
    preview.wanted_size_count = plan->wanted_count;
    struct sweep sweep = sizes_sweep(session);
    struct trial any = {.collective = collectives[0]};
    for (uint64_t bytes; count < MOST_SWEEP_SIZES && sizes_take(&preview, &any, &sweep, &bytes);)
        *APPEND(sizes, count) = (int64_t)bytes;
    free(wanted);

    int placement = session->options->placement;
    bool meets = false;
    for (int i = 0; i < baseline->result_count && !meets; i++) {
        const struct result *row = &baseline->results[i];
        const struct result_key *key = &row->key;
        meets =
            key->test == TEST_BANDWIDTH && row_was_measured(row) && has_sweep(plan, key) &&
            (placement == PLACEMENT_BOTH || key->in_place == (placement == PLACEMENT_IN_PLACE)) &&
            plan_round_size(key, size_from(sizes, count, key->bytes), row->rank_count,
                            plan->teams.widest) == key->bytes;
    }
    free(sizes);
    return meets;
}
