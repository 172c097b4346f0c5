// The collectives of a training step. Each call is a batch of its own, so that one slot of the
// arena serves them all.
#include "base/sort.h"
#include "suite/replay/model/model.h"
#include "suite/test.h"
#include "table/table.h"

#include <errno.h>

// All the calls of one collective and size. They make one row of results.
struct call_class {
    struct planned_call call;
    struct trial trial;
    struct outcome outcome;
    struct pace pace; // of the last of them
};

// What one test does in one type: its workloads, and the distinct calls that they are made of.
struct replay {
    const struct model *model;
    struct planned_workload {
        struct workload_key key;
        struct plan plan;
    } workloads[MOST_LISTED_NUMBERS]; // one for each bucket size
    struct call_class *classes;
    int workload_count, class_count;
};

static void free_model(void *model)
{
    model_free(model);
    free(model);
}

// Once for both tests, since the file may be a pipe.
static void load_model(struct session *session, struct text *complaint)
{
    if (session->inputs[TEST_DDP])
        return;
    struct model *model = session_hold(session, NEW_ARRAY(struct model, 1), free_model);
    session->inputs[TEST_DDP] = session->inputs[TEST_FSDP] = model;
    const char *path = session->options->model;
    struct input_file file = {0};
    struct text problem = {0};
    if (!model_generate(model, path) &&
        (!shared_file_load(session, NONE, path, TABLE_MAX_BYTES, TO_ALL_RANKS, &file, &problem) ||
         !model_read(model, path, file.bytes, file.size, &problem))) {
        text_add(complaint, "--model: ");
        if (!model_advise_export(path, &file, complaint))
            text_add(complaint, "%s", text_chars(&problem));
    }
    if (file.error == ENOENT) {
        text_add(complaint, "; the built-in models are ");
        model_list_built_in(complaint);
    }
    text_free(&problem);
    input_file_free(&file);
}

// Placed as PyTorch places them: FSDP2 gathers into the buffer that holds its own shard, and
// scatters into a new one. Not counted by collective_count_for(), which rounds a share down.
static struct trial trial_for(const struct session *session, enum dtype dtype,
                              const struct planned_call *call)
{
    static const struct collective *const COLLECTIVES[] = {
        [PLAN_ALLREDUCE] = &allreduce_collective,
        [PLAN_ALLGATHER] = &allgather_collective,
        [PLAN_REDUCESCATTER] = &reducescatter_collective,
    };
    uint64_t shares = call->collective == PLAN_ALLREDUCE ? 1 : (uint64_t)session->job->size;
    return (struct trial){COLLECTIVES[call->collective],
                          session->world,
                          dtype,
                          OP_SUM,
                          .in_place = call->collective != PLAN_REDUCESCATTER,
                          .root = NONE,
                          .partner = NONE,
                          .count = call->bytes / dtype_size(dtype) / shares};
}

// Also compares classes, which start with their call.
static int by_call(const void *left, const void *right)
{
    const struct planned_call *a = left, *b = right;
    return a->collective != b->collective ? (int)a->collective - (int)b->collective
                                          : ORDER(a->bytes, b->bytes);
}

static void classify(struct replay *replay, const struct session *session, enum dtype dtype)
{
    struct planned_call *calls = NULL;
    int count = 0;
    for (int i = 0; i < replay->workload_count; i++)
        for (int k = 0; k < replay->workloads[i].plan.call_count; k++)
            *APPEND(calls, count) = replay->workloads[i].plan.calls[k];
    if (calls)
        qsort(calls, (size_t)count, sizeof *calls, by_call);
    for (int i = 0; i < count; i++)
        if (i == 0 || by_call(&calls[i - 1], &calls[i]) != 0)
            *APPEND(replay->classes, replay->class_count) =
                (struct call_class){calls[i], trial_for(session, dtype, &calls[i])};
    free(calls);
}

static void add_buckets(struct replay *replay, enum dtype dtype, double bucket_mb)
{
    for (int i = 0; i < replay->workload_count; i++)
        if (replay->workloads[i].key.bucket_mb == bucket_mb)
            return;
    int64_t bytes = isnan(bucket_mb) ? NONE : (int64_t)(bucket_mb * (1 << 20));
    replay->workloads[replay->workload_count++] = (struct planned_workload){
        {TEST_DDP, dtype, bucket_mb}, plan_ddp(replay->model, dtype, bytes)};
}

// Local. Empty if the options do not ask for this test in this type.
static struct replay plan_replay(const struct session *session, enum test_id test, enum dtype dtype)
{
    const struct options *options = session->options;
    struct replay replay = {session->inputs[test]};
    if (!is_chosen(options->tests, (int)test) ||
        !is_chosen(options->dtypes ? options->dtypes : 1 << DTYPE_FLOAT32, (int)dtype))
        return replay;
    if (test == TEST_FSDP)
        replay.workloads[replay.workload_count++] = (struct planned_workload){
            {test, dtype, NAN}, plan_fsdp(replay.model, dtype, session->job->size)};
    else if (options->bucket_mb.count == 0)
        add_buckets(&replay, dtype, NAN);
    for (int i = 0; test == TEST_DDP && i < options->bucket_mb.count; i++)
        add_buckets(&replay, dtype, options->bucket_mb.values[i]);
    classify(&replay, session, dtype);
    return replay;
}

static void free_replay(void *thing)
{
    struct replay *replay = thing;
    for (int i = 0; i < replay->workload_count; i++)
        free(replay->workloads[i].plan.calls);
    free(replay->classes);
}

static struct call_class *class_of(const struct replay *replay, const struct planned_call *call)
{
    return bsearch(call, replay->classes, (size_t)replay->class_count, sizeof *replay->classes,
                   by_call);
}

// The call that needs the most memory.
static const struct trial *largest_call(const struct session *session, const struct replay *replay,
                                        const struct plan *plan)
{
    const struct trial *largest = &class_of(replay, &plan->calls[0])->trial;
    for (int i = 1; i < plan->call_count; i++) {
        const struct trial *other = &class_of(replay, &plan->calls[i])->trial;
        if (arena_need(session, other) > arena_need(session, largest))
            largest = other;
    }
    return largest;
}

// For the largest call of the workloads that there is room for, in either test.
static uint64_t arena_bytes(const struct session *session)
{
    uint64_t most = 0;
    for (int at = 0; at < 2 * DTYPE_COUNT; at++) {
        struct replay replay =
            plan_replay(session, at % 2 ? TEST_FSDP : TEST_DDP, (enum dtype)(at / 2));
        for (int i = 0; i < replay.workload_count; i++) {
            const struct plan *plan = &replay.workloads[i].plan;
            bool fits = arena_need(session, largest_call(session, &replay, plan)) <= session->room;
            for (int k = 0; fits && k < plan->call_count; k++)
                most = greater_of(
                    most, slot_bytes(&class_of(&replay, &plan->calls[k])->trial, session->widest));
        }
        free_replay(&replay);
    }
    return most;
}

// A workload in progress, on this rank.
struct replaying {
    struct session *session;
    const struct replay *replay;
    const struct planned_workload *workload;
    struct step_share share; // since the last step that was recorded
    double *call_seconds;
};

static struct workload *entry_for(const struct replaying *now, struct record *record)
{
    return tally_entry(record, &now->workload->key, now->session->options->model,
                       now->replay->model->parameters, &now->workload->plan);
}

static void record_skip(const struct replaying *now, const char *reason)
{
    struct record *record = session_edit(now->session);
    if (!record)
        return;
    PUT(entry_for(now, record)->reason, "%s", reason);
    session_commit(now->session, false);
}

static void report_shortage(struct session *session, const struct trial *trial)
{
    char call[SENTENCE_BYTES], what[3 * SENTENCE_BYTES];
    trial_describe(trial, session->job->size, call, sizeof call);
    PUT(what, "The largest call of %s (%s)", session->options->model, call);
    text_make_printable(what);
    arena_report_shortage(
        session, (int)session->test, what, arena_need(session, trial),
        session->options->bucket_mb.count > 0 && session->test == TEST_DDP
            ? "Free the memory, or use a narrower type (-d), a smaller --bucket-mb or a smaller "
              "--model."
            : "Free the memory, or use a narrower type (-d) or a smaller --model.");
}

// Gives the call's class if any rank saw wrong data.
static const struct call_class *make_call(struct replaying *now, int index, enum timing timing)
{
    struct session *session = now->session;
    struct call_class *class = class_of(now->replay, &now->workload->plan.calls[index]);
    struct outcome *outcome = &class->outcome, before = *outcome;
    // The same call predicts this one best, and spares it the trial calls that a jump in size gets.
    if (class->pace.bytes > 0)
        session->pace = class->pace;
    outcome->anyone_saw_wrong = false;
    measure_batch(session, &class->trial, 1, timing, outcome);
    bool went_wrong = outcome->anyone_saw_wrong;
    outcome->anyone_saw_wrong |= before.anyone_saw_wrong;
    class->pace = session->pace;

    now->call_seconds[index] = session->pace.call_seconds;
    now->share.seconds += outcome->seconds - before.seconds;
    now->share.seconds_so_far += outcome->seconds - before.seconds;
    now->share.wrong += outcome->wrong - before.wrong;
    return went_wrong ? class : NULL;
}

static void record_step(const struct replaying *now, bool is_timed)
{
    struct session *session = now->session;
    // Allgather and reducescatter have the same factor, so one holds for the whole step.
    struct step step = {
        .shares = session_gather(session, &now->share, sizeof now->share),
        .ranks = session->job->size,
        .is_checked = session->options->check > 0,
        .call_seconds = is_timed ? now->call_seconds : NULL,
        .bus_factor = now->replay->classes[0].trial.collective->bus_factor(session->job->size),
    };
    struct record *record = session_edit(session);
    if (!record)
        return;
    tally_step(entry_for(now, record), &step);
    session_commit(session, false);
}

static void make_step(struct replaying *now, enum timing timing)
{
    int made = 0, count = now->workload->plan.call_count;
    now->share = (struct step_share){.seconds_so_far = now->share.seconds_so_far};
    const struct call_class *first_wrong = NULL;
    while (made < count && !now->session->stop_signal) {
        const struct call_class *wrong = make_call(now, made++, timing);
        first_wrong = first_wrong ? first_wrong : wrong;
    }
    bool is_timed = timing == TIMED && made == count;
    if (is_timed || first_wrong)
        record_step(now, is_timed);
    if (first_wrong)
        retest_if_wrong(now->session, &first_wrong->trial, &first_wrong->outcome);
}

static void make_steps(struct replaying *now)
{
    struct session *session = now->session;
    now->call_seconds =
        session_hold(session, NEW_ARRAY(double, now->workload->plan.call_count), free);
    if (session->options->warmup_iterations != 0)
        make_step(now, UNTIMED);
    struct part outer = session->part;
    for (int64_t step = 0; step < session->options->steps && !session->stop_signal; step++) {
        session_enter_part(session, outer, (double)step, 0, (double)session->options->steps);
        make_step(now, TIMED);
    }
    session_release(session, now->call_seconds);
}

static void run_replay(struct session *session, const struct replay *replay)
{
    // The first class and the last have all of the collectives between them.
    const char *obstacle =
        rows_skip_unsupported(session, &replay->classes[replay->class_count - 1].trial);
    obstacle = obstacle ? obstacle : rows_skip_unsupported(session, &replay->classes[0].trial);
    for (int i = 0; i < replay->class_count; i++)
        replay->classes[i].trial.seed = session_next_seed(session);
    struct part outer = session->part;
    for (int i = 0; i < replay->workload_count && !session->stop_signal; i++) {
        session_enter_part(session, outer, i, 1, replay->workload_count);
        struct replaying now = {session, replay, &replay->workloads[i]};
        const struct trial *largest = largest_call(session, replay, &now.workload->plan);
        if (obstacle) {
            record_skip(&now, obstacle);
        } else if (!arena_fits(session, largest)) {
            record_skip(&now, "there is no memory for its largest call");
            report_shortage(session, largest);
        } else {
            make_steps(&now);
        }
    }
    for (int i = 0; i < replay->class_count; i++) {
        const struct call_class *class = &replay->classes[i];
        if (class->outcome.iterations > 0 || class->outcome.anyone_saw_wrong)
            rows_record(session, &class->trial, &class->outcome, row_key(session, &class->trial),
                        NONE);
    }
}

static void run(struct session *session)
{
    int done = 0, types = __builtin_popcountll(session->options->dtypes);
    for (int dtype = 0; dtype < DTYPE_COUNT && !session->stop_signal; dtype++) {
        struct replay replay = plan_replay(session, session->test, (enum dtype)dtype);
        session_hold(session, &replay, free_replay);
        if (replay.class_count > 0) {
            session_enter_part(session, WHOLE_TEST, done++, 1, types > 0 ? types : 1);
            run_replay(session, &replay);
        }
        session_release(session, &replay);
    }
}

const struct test ddp_test = {.load = load_model, .arena_bytes = arena_bytes, .run = run};
const struct test fsdp_test = {.load = load_model, .arena_bytes = arena_bytes, .run = run};
