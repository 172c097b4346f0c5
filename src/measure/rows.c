#include "measure/rows.h"

#include "base/alloc.h"

#include <math.h>
#include <stdlib.h>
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

void rows_record_skip(struct session *session, struct result_key key, const char *reason)
{
    struct record *record = session_edit(session);
    if (!record)
        return;
    key.bytes = key.count = NONE;
    struct result row = result_blank(&key);
    row.status = RESULT_SKIPPED;
    PUT(row.reason, "%s", reason);
    record_merge_result(record, &row, NAN);
    session_commit(session, false);
}

int rows_group_of(const struct session *session, int rank)
{
    return session->group_of ? session->group_of[rank] : NONE;
}

// The percentiles are the slowest rank's, like the mean.
static struct histogram *slowest_histogram(struct session *session, struct outcome *outcome)
{
    struct job *job = session->job;
    struct histogram *each = outcome->each;
    outcome->each = NULL;
    if (!each || rows_group_of(session, 0) != NONE) {
        free(each);
        return NULL;
    }
    double longest = outcome->seconds;
    job_max(job, &longest, 1);
    double slowest = longest == outcome->seconds ? job->rank : NONE;
    job_max(job, &slowest, 1);
    job_broadcast(job, (int)slowest, each, sizeof *each);
    return each;
}

static void complete_row(struct result *row, const struct outcome *outcome, int64_t verified)
{
    bool is_timed = row->key.test != TEST_CORRECTNESS;
    row->iterations = (int64_t)(is_timed ? outcome->iterations : outcome->calls);
    row->verified_iterations = verified == NONE ? row->iterations : verified;
    int witnesses = 0;
    for (int i = 0; i < row->rank_count; i++) {
        if (row->per_rank[i].wrong != NONE)
            row->wrong = (row->wrong == NONE ? 0 : row->wrong) + row->per_rank[i].wrong;
        witnesses += row->per_rank[i].wrong > 0;
    }
    if (outcome->failure) {
        row->status = RESULT_FAIL;
        PUT(row->reason, "%s", outcome->failure);
    } else if (witnesses > 0) {
        row->status = RESULT_FAIL;
        PUT(row->reason, "wrong data on %d rank%s", witnesses, plural(witnesses));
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

void rows_record(struct session *session, const struct trial *trial, struct outcome *outcome,
                 struct result_key key, int64_t verified)
{
    struct job *job = session->job;
    bool is_checked = session->options->check > 0;
    struct histogram *each = slowest_histogram(session, outcome);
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
    struct share *all = job_gather(job, &mine, sizeof mine);
    struct record *record = session_edit(session);
    if (!record) {
        free(each);
        return;
    }
    // Groups are numbered from 0 without gaps, in the order of their first ranks.
    struct result *rows = NULL;
    int row_count = 0;
    for (int rank = 0; rank < job->size; rank++) {
        key.group = rows_group_of(session, rank);
        int at = key.group > 0 ? key.group : 0;
        if (at >= row_count) {
            *APPEND(rows, row_count) = result_blank(&key);
            rows[at].method = all[rank].method;
        }
        *APPEND(rows[at].per_rank, rows[at].rank_count) = all[rank].figures;
    }
    for (int i = 0; i < row_count; i++) {
        double (*bus_factor)(int) = trial->collective->bus_factor;
        double factor = bus_factor ? bus_factor(rows[i].rank_count) : NAN;
        if (session->group_of)
            rows[i].key.bytes = (int64_t)collective_bytes(trial, rows[i].rank_count);
        rows[i].histogram = each; // there is none if there are several rows
        complete_row(&rows[i], outcome, verified == NONE && !is_checked ? 0 : verified);
        soak_observe(&session->soak, record, &rows[i], factor);
        record_merge_result(record, &rows[i], factor);
    }
    session_commit(session, false);
    free(rows);
    free(all);
} // NOLINT(clang-analyzer-unix.Malloc): there is always a row, and it has taken `each`
