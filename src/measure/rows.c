#include "measure/measure.h"

#include <math.h>
#include <string.h>

struct result_key row_key(const struct session *session, const struct trial *trial)
{
    const struct collective *collective = trial->collective;
    struct result_key key = {
        .test = (int)session->test,
        .dtype = (int)trial->dtype,
        .op = collective->reduces ? (int)trial->op : NONE,
        .in_place = trial->in_place,
        .root = collective->has_root ? trial->root : NONE,
        .group = NONE,
        .bytes = (int64_t)collective_bytes(trial, session->widest),
        .count = (int64_t)trial->count,
    };
    PUT(key.collective, "%s", collective->name);
    PUT(key.variant, "%s", label_method(&trial->comm->variant).chars);
    return key;
}

void rows_skip(struct session *session, const struct trial *trial, const char *reason)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    struct result_key key = row_key(session, trial);
    key.bytes = key.count = NONE;
    struct result row = result_blank(&key);
    row.status = RESULT_SKIPPED;
    PUT(row.reason, "%s", reason);
    record_merge_result(record, &row, NAN);
    session_commit(session, false);
}

const char *rows_skip_unsupported(struct session *session, const struct trial *trial)
{
    const char *reason = calls_obstacle(session->backend->transport, trial);
    if (!reason && trial->collective->has_root && trial->root >= session->narrowest)
        reason = "a group is too small to have that root";
    if (!reason && trial->collective->reduces)
        reason = pattern_obstacle(trial->dtype, trial->op, trial->comm->size);
    int first = job_first(session->job, reason != NULL);
    if (first == NONE)
        return NULL;
    PUT(session->obstacle, "%s", reason ? reason : "");
    job_broadcast(session->job, first, session->obstacle, sizeof session->obstacle);
    rows_skip(session, trial, session->obstacle);
    return session->obstacle;
}

// The percentiles are the slowest rank's, like the mean.
static void share_slowest_histogram(struct job *job, const struct outcome *outcome)
{
    double longest = outcome->seconds;
    job_max(job, &longest, 1);
    double slowest = longest == outcome->seconds ? job->rank : NONE;
    job_max(job, &slowest, 1);
    job_broadcast(job, (int)slowest, outcome->each, sizeof *outcome->each);
}

static void follow(struct followed_row *followed, const struct result *row, double bus_factor)
{
    for (int i = 0; i < row->rank_count; i++) {
        if (row->per_rank[i].time_us > followed->time_us) {
            followed->time_us = row->per_rank[i].time_us;
            followed->busbw_gb_s = bus_factor * (double)row->key.bytes / followed->time_us / 1e3;
        }
    }
}

static void complete_row(struct result *row, const struct outcome *outcome, bool is_timed,
                         int64_t verified)
{
    row->iterations = (int64_t)(is_timed ? outcome->iterations : outcome->calls);
    row->verified_iterations = verified == NONE ? row->iterations : verified;
    int wrong_ranks = 0;
    for (int i = 0; i < row->rank_count; i++) {
        if (row->per_rank[i].wrong != NONE)
            row->wrong = (row->wrong == NONE ? 0 : row->wrong) + row->per_rank[i].wrong;
        wrong_ranks += row->per_rank[i].wrong > 0;
    }
    if (outcome->failure) {
        row->status = RESULT_FAIL;
        PUT(row->reason, "%s", outcome->failure);
    } else if (wrong_ranks > 0) {
        row->status = RESULT_FAIL;
        PUT(row->reason, "wrong data on %d rank%s", wrong_ranks, plural(wrong_ranks));
    } else if (!is_timed) {
        // Before 2.24, NCCL falls back on Ring in silence.
        struct label used = label_method(&row->method);
        if (row->key.variant[0] && strcmp(row->key.variant, used.chars) != 0) {
            row->status = RESULT_SKIPPED;
            PUT(row->reason, "NCCL ran %s instead", used.chars);
        }
        free(row->per_rank);
        row->per_rank = NULL;
        row->rank_count = 0;
    }
}

void rows_record(struct session *session, const struct trial *trial, const struct outcome *outcome,
                 struct result_key key, int64_t verified)
{
    struct job *job = session->job;
    bool is_checked = session->options->check > 0;
    bool has_histogram = outcome->each && !session->group_of;
    if (has_histogram)
        share_slowest_histogram(job, outcome);
    struct share {
        struct rank_figures figures;
        struct method method;
    } mine = {
        .figures.rank = job->rank,
        .figures.time_us =
            outcome->iterations ? 1e6 * outcome->seconds / (double)outcome->iterations : NAN,
        .figures.wrong = is_checked ? outcome->wrong : NONE,
        // Before 2.20 NCCL logs no choice, but a variant leaves it none.
        .method = outcome->method.algorithm[0] ? outcome->method : trial->comm->variant,
    };
    const struct share *all = session_gather(session, &mine, sizeof mine);
    struct record *record = session_edit(session);
    if (!record)
        return;
    // Groups are numbered from 0 without gaps, in the order of their first ranks.
    struct result *rows = NULL;
    int row_count = 0;
    for (int rank = 0; rank < job->size; rank++) {
        int at = session->group_of ? session->group_of[rank] : 0;
        if (!rows || at >= row_count) {
            *APPEND(rows, row_count) = result_blank(&key);
            rows[at].method = all[rank].method;
        }
        *APPEND(rows[at].per_rank, rows[at].rank_count) = all[rank].figures;
    }
    for (int i = 0; i < row_count; i++) {
        double (*bus_factor)(int) = trial->collective->bus_factor;
        double factor = bus_factor ? bus_factor(rows[i].rank_count) : NAN;
        if (session->group_of) {
            rows[i].key.group = i;
            rows[i].key.bytes = (int64_t)collective_bytes(trial, rows[i].rank_count);
        }
        if (trial->is_swept && trial->count == 0)
            rows[i].algbw_gb_s = rows[i].busbw_gb_s = 0;
        if (has_histogram)
            *(rows[i].histogram = NEW_ARRAY(struct histogram, 1)) = *outcome->each;
        complete_row(&rows[i], outcome, !trial->is_untimed,
                     verified == NONE && !is_checked ? 0 : verified);
        if (result_keys_equal(&key, &session->bandwidth_row.key))
            follow(&session->bandwidth_row, &rows[i], factor);
        if (result_keys_equal(&key, &session->latency_row.key))
            follow(&session->latency_row, &rows[i], factor);
        record_merge_result(record, &rows[i], factor);
    }
    session_commit(session, false);
    free(rows);
}

double rows_measure(struct session *session, struct trial trial)
{
    struct outcome outcome = {0};
    trial.seed = session_next_seed(session);
    measure(session, &trial, &outcome);
    double seconds = session->pace.call_seconds;
    if (outcome.iterations > 0 || outcome.anyone_saw_wrong)
        rows_record(session, &trial, &outcome, row_key(session, &trial), NONE);
    retest_if_wrong(session, &trial, &outcome);
    return seconds;
}

static void each_root(struct session *session, struct trial trial,
                      void (*visit)(struct session *, struct trial))
{
    int64_t root = session->options->root;
    bool takes_all = trial.collective->has_root && root == ALL;
    int roots = takes_all ? session->narrowest : 1;
    struct part outer = session->part;
    for (int turn = 0; turn < roots && !session->stop_signal; turn++) {
        session_enter_part(session, outer, turn, 1, roots);
        trial.root = !trial.collective->has_root ? NONE : takes_all ? turn : (int)root;
        visit(session, trial);
    }
}

void rows_each_choice(struct session *session, struct comm *comm, choice_set default_dtypes,
                      choice_set default_ops, void (*visit)(struct session *, struct trial))
{
    const struct options *options = session->options;
    choice_set dtypes = options->dtypes ? options->dtypes : default_dtypes;
    struct trial *trials = NULL;
    int count = 0;
    for (int index = 0; index < collective_count; index++) {
        choice_set ops = !collectives[index]->reduces ? 1 << OP_SUM
                         : options->ops               ? options->ops
                                                      : default_ops;
        for (int choice = 0; choice < DTYPE_COUNT * OP_COUNT; choice++) {
            struct trial trial = {collectives[index], comm, (enum dtype)(choice / OP_COUNT),
                                  (enum op)(choice % OP_COUNT), .partner = NONE};
            if (is_chosen(options->collectives, index) && is_chosen(dtypes, (int)trial.dtype) &&
                is_chosen(ops, (int)trial.op))
                *APPEND(trials, count) = trial;
        }
    }
    session_hold(session, trials, free);
    struct part outer = session->part;
    for (int i = 0; i < count; i++) {
        session_enter_part(session, outer, i, 1, count);
        each_root(session, trials[i], visit);
    }
    session_release(session, trials);
}
