#include "suite/sweep/sweep.h"

#include "limits/marks.h"
#include "record/curves.h"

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

static bool has_sweep(const struct sweep_plan *plan, const struct result_key *key)
{
    for (int i = plan->sweep_count; i-- > 0;)
        if (plan->sweeps[i].dtype == key->dtype && plan->sweeps[i].op == key->op &&
            strcmp(plan->sweeps[i].collective, key->collective) == 0)
            return true;
    return false;
}

static void add_sweep(struct session *session, struct trial trial)
{
    struct sweep_plan *plan = session->inputs[TEST_BANDWIDTH];
    struct result_key key = {.dtype = (int)trial.dtype,
                             .op = trial.collective->reduces ? (int)trial.op : NONE};
    PUT(key.collective, "%s", trial.collective->name);
    if (!has_sweep(plan, &key))
        *APPEND(plan->sweeps, plan->sweep_count) = key;
}

void plan_of_run(struct sweep_plan *plan, struct session *session, const struct record *record)
{
    session->inputs[TEST_BANDWIDTH] = plan;
    if (!record)
        return;
    int *group_of = groups_number(session);
    plan->teams = teams_of(record, group_of);
    free(group_of);
    if (is_chosen(session->options->tests, TEST_BANDWIDTH))
        rows_each_choice(session, NULL, SWEEP_DTYPES, SWEEP_OPS, add_sweep);
}

struct sweep_plan plan_of_stored(const struct record *record)
{
    struct sweep_plan plan = {.teams = teams_measured(record)};
    for (int i = 0; i < record->result_count; i++) {
        const struct result_key *key = &record->results[i].key;
        if (key->test == TEST_BANDWIDTH && collective_index(key->collective) != NONE &&
            !has_sweep(&plan, key))
            *APPEND(plan.sweeps, plan.sweep_count) = *key;
    }
    return plan;
}

void plan_share(struct sweep_plan *plan, struct job *job)
{
    job_broadcast(job, REPORTER, &plan->wanted_count, sizeof plan->wanted_count);
    if (job->rank != REPORTER) {
        free(plan->wanted);
        plan->wanted = NEW_ARRAY(struct wanted_size, plan->wanted_count);
    }
    job_broadcast(job, REPORTER, plan->wanted, (size_t)plan->wanted_count * sizeof *plan->wanted);
}

void plan_free(struct sweep_plan *plan)
{
    free(plan->sweeps);
    free(plan->wanted);
    teams_free(&plan->teams);
}

static void explain_none_applies(const struct sweep_plan *plan, const struct criteria *criteria,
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
static int want_size(struct sweep_plan *plan, const struct criterion *row)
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

bool plan_apply_criteria(struct sweep_plan *plan, const struct criteria *criteria,
                         struct record *record, struct text *why)
{
    struct left_out unfit = {0}, unswept = {0};
    for (int i = 0; i < criteria->count; i++) {
        const struct criterion *row = &criteria->rows[i];
        bool is_part = row->test != TEST_BANDWIDTH;
        if (is_part ? !part_criterion_fits(row, record, &plan->teams)
                    : !criterion_first_fit(row, record, &plan->teams)) {
            leave_out(&unfit, row);
            continue;
        }
        int suited = is_part ? 1 : want_size(plan, row);
        if (suited == NONE) {
            text_add(why, "%s:%d: %s is too small for %s on %d rank%s", criteria->name, row->line,
                     label_bytes((uint64_t)row->bytes).chars, row->collective, plan->teams.widest,
                     plural(plan->teams.widest));
            return false;
        }
        if (suited == 0)
            leave_out(&unswept, row);
    }
    if (unfit.count + unswept.count == criteria->count) {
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

bool plan_meets_baseline(const struct session *session, const struct record *baseline)
{
    const struct sweep_plan *plan = session->inputs[TEST_BANDWIDTH];
    // The sizes that pass marks add are few, so any collective's are taken as everyone's.
    int64_t *sizes = NULL;
    int count = 0;
    struct sizes left = sizes_start(session);
    for (uint64_t bytes; count < MOST_SWEEP_SIZES && sizes_take(session, NULL, &left, &bytes);)
        *APPEND(sizes, count) = (int64_t)bytes;

    int placement = session->options->placement;
    bool meets = false;
    for (int i = 0; i < baseline->result_count && !meets; i++) {
        const struct result *row = &baseline->results[i];
        const struct result_key *key = &row->key;
        meets =
            key->test == TEST_BANDWIDTH && row_was_measured(row) && has_sweep(plan, key) &&
            (placement == PLACEMENT_BOTH || key->in_place == (placement == PLACEMENT_IN_PLACE)) &&
            plan_round_size(key, size_from(sizes, count, key->bytes), row_ranks(baseline, row),
                            plan->teams.widest) == key->bytes;
    }
    free(sizes);
    return meets;
}
