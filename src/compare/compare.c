// Reads the runs in turn, and sets aside what cannot be compared.
#include "compare/parts.h"

#include "limits/baseline.h"

#include <jansson.h>
#include <time.h>

static bool read_run(struct comparison *comparison, int at, struct record *record, struct text *why)
{
    if (!comparison->read(comparison->paths[at], record, why))
        return false;
    if (record->usage_error[0])
        return text_complain(why, "%s: that run was refused: %s", comparison->paths[at],
                             record->usage_error);
    struct compared_run *run = &comparison->runs[at];
    *run = (struct compared_run){.verdict = record->version[0] ? record->verdict : NONE,
                                 .ranks = record->rank_count,
                                 .nodes = record->nodes};
    PUT(run->path, "%s", comparison->paths[at]);
    PUT(run->started, "%s", record->started);
    text_make_printable(run->path);
    return true;
}

// Under --split node, a node's sweep does not depend on how many others there are.
static bool nodes_are_like(const struct record *a, const struct record *b)
{
    if (a->split != SPLIT_NODE || a->rank_count == 0 || b->rank_count == 0)
        return false;
    struct record ones[] = {*a, *b};
    ones[0].rank_count = ones[1].rank_count = ones[0].nodes = ones[1].nodes = 1;
    struct text why = {0};
    bool is_like = baseline_is_like(&ones[0], &ones[1], &why);
    text_free(&why);
    return is_like;
}

static void set_aside(struct record *record, bool keeps_sweeps, bool keeps_links)
{
    for (int i = 0; i < record->result_count; i++)
        if (!keeps_sweeps || record->results[i].key.test != TEST_BANDWIDTH)
            record->results[i].status = RESULT_SKIPPED;
    for (int i = 0; i < record->workload_count; i++)
        record->workloads[i].status = RESULT_SKIPPED;
    record->link_count = keeps_links ? record->link_count : 0;
}

// A link or a device is as fast in a job of any size, but a collective is not.
static void add_figures(struct comparison *comparison, int at, struct record *record,
                        struct text *unlike)
{
    struct record *first = &comparison->first;
    bool is_last = record == &comparison->last;
    if (record_devices_are_shared(record) || record_devices_are_shared(first)) {
        text_add(unlike, "ranks shared devices, so their speeds say nothing");
        record_add_note(&comparison->last, NONE, "Run %d is not compared: %s.", at + 1,
                        unlike->chars);
        return;
    }
    if (record->registration == NONE) // which a log does not show
        record->registration = first->registration;
    if (!baseline_is_like(first, record, unlike)) {
        bool keeps_sweeps = nodes_are_like(first, record);
        bool keeps_links = strcmp(first->backend, record->backend) == 0;
        set_aside(record, keeps_sweeps, keeps_links);
        if (is_last)
            set_aside(first, keeps_sweeps, keeps_links);
        record_add_note(&comparison->last, NONE, "Run %d is compared only by its %s%sdevices: %s.",
                        at + 1, keeps_sweeps ? "nodes, " : "", keeps_links ? "links and " : "",
                        unlike->chars);
    }
    if (is_last)
        figures_add_run(comparison, 0, first);
    figures_add_run(comparison, at, record);
}

static bool add_middle_run(struct comparison *comparison, int at, struct text *why)
{
    struct record record;
    record_init(&record);
    struct text unlike = {0};
    bool is_read = read_run(comparison, at, &record, why);
    if (is_read) {
        changes_add_run(comparison, at, &record);
        add_figures(comparison, at, &record, &unlike);
    }
    text_free(&unlike);
    record_free(&record);
    return is_read;
}

// A shell puts run10 before run2, and the wrong way round a regression would be a gain.
static void check_order(struct comparison *comparison)
{
    const struct compared_run *runs = comparison->runs, *before = NULL;
    for (const struct compared_run *run = runs; run < END_OF(runs, comparison->run_count); run++) {
        if (!strptime(run->started, "%Y-%m-%dT%H:%M:%SZ", &(struct tm){0}))
            continue;
        if (before && strcmp(run->started, before->started) < 0) {
            struct text message = {0};
            text_add(&message, "The runs are out of order: %s is older than %s.", run->path,
                     before->path);
            baseline_add_finding(&comparison->last, SEVERITY_WARN, NONE, &message,
                                 "Give the oldest first, as ls -tr lists them.");
            return;
        }
        before = run;
    }
}

static bool refuse(const struct comparison *comparison, const char *unlike, struct text *why)
{
    text_add(why, "%s and %s cannot be compared: ", comparison->paths[0],
             comparison->paths[comparison->run_count - 1]);
    text_add(why, "%s",
             *unlike ? unlike
                     : "they share no size of a sweep, no barrier, no training step, and no "
                       "figure of one device; repeat the run with the first one's options");
    return false;
}

bool compare_runs(struct comparison *comparison, struct text *why)
{
    struct record *first = &comparison->first, *last = &comparison->last;
    int end = comparison->run_count - 1;
    record_init(first);
    record_init(last);
    comparison->runs = NEW_ARRAY(struct compared_run, comparison->run_count);
    comparison->figure_index = alloc_checked(json_object());
    comparison->facts = alloc_checked(json_object());
    // The two ends come first, since they decide which figures to keep of the rest.
    if (!read_run(comparison, 0, first, why) || !read_run(comparison, end, last, why))
        return false;
    last->note_count = 0;
    struct text unlike = {0};
    add_figures(comparison, end, last, &unlike);
    changes_add_run(comparison, 0, first);
    bool ok = true;
    for (int at = 1; ok && at < end; at++)
        ok = add_middle_run(comparison, at, why);
    if (ok) {
        changes_add_run(comparison, end, last);
        figures_conclude(comparison);
        bool has_figures = comparison->figure_count > 0;
        bool is_judged = has_figures && comparison_judge(comparison);
        // A run that hangs where the first did not has regressed, though it has no figure.
        bool has_new_failure = has_figures && unlike.length == 0 && last->exit_code == EXIT_SLOW;
        ok = is_judged || has_new_failure || refuse(comparison, text_chars(&unlike), why);
        check_order(comparison);
    }
    text_free(&unlike);
    return ok;
}

void comparison_free(struct comparison *comparison)
{
    for (int i = 0; i < comparison->figure_count; i++) {
        struct figure *figure = &comparison->figures[i];
        free(figure->name);
        free(figure->host);
        free(figure->part);
        free(figure->parts);
        free(figure->values);
    }
    for (int i = 0; i < comparison->change_count; i++)
        change_free(&comparison->changes[i]);
    free(comparison->figures);
    free(comparison->changes);
    free(comparison->runs);
    json_decref(comparison->figure_index);
    json_decref(comparison->facts);
    record_free(&comparison->first);
    record_free(&comparison->last);
}
