// What a merged report says for itself: the findings that still stand, and whether it is complete.
#include "record/nodes/nodes.h"

#include "base/sort.h"

static bool stands(const struct run_nodes *run, const struct finding *finding)
{
    int origin = ORIGIN(finding->test);
    finding_set id = FINDING_BIT(finding->id);
    bool holds = finding->severity != SEVERITY_FAIL || !(run->dispelled[origin] & id) ||
                 run->remaining[origin] & id;
    for (int k = 0; !holds && k < finding->rank_count; k++)
        holds = run_convicts(run, finding, finding->ranks[k]);
    return holds;
}

static struct host_name *copy_names(const struct host_name *names, int count)
{
    struct host_name *copy = NEW_ARRAY(struct host_name, count);
    for (int i = 0; i < count; i++)
        copy[i] = names[i];
    return copy;
}

struct found {
    const struct finding *finding;
    int run;
};

static int compare_findings(const struct finding *a, const struct finding *b)
{
    return a->id != b->id                   ? ORDER(a->id, b->id)
           : a->severity != b->severity     ? ORDER(a->severity, b->severity)
           : a->host_count != b->host_count ? ORDER(a->host_count, b->host_count)
           : a->host_count > 0 && strcmp(a->hosts->chars, b->hosts->chars) != 0
               ? strverscmp(a->hosts->chars, b->hosts->chars)
               : strcmp(a->message, b->message);
}

static int by_finding_then_run(const void *left, const void *right)
{
    const struct found *a = left, *b = right;
    int order = compare_findings(a->finding, b->finding);
    return order ? order : ORDER(a->run, b->run);
}

// Rank numbers mean nothing outside their run, so only the hosts are listed.
static void copy_finding(struct record *merged, const struct found *found)
{
    struct finding *copy = APPEND(merged->findings, merged->finding_count);
    *copy = *found->finding;
    copy->ranks = NULL;
    copy->rank_count = 0;
    copy->hosts = copy_names(copy->hosts, copy->host_count);
    copy->switches = copy_names(copy->switches, copy->switch_count);
    struct text message = {0};
    text_add(&message, "Run %d: %s", found->run + 1, copy->message);
    copy->message = message.chars;
    copy->remedy = alloc_string(copy->remedy);
}

// Every stage repeats the warnings of the set-up, and they are given once.
static void collect_findings(const struct node_judgement *judgement, struct record *merged)
{
    while (merged->finding_count > 0)
        record_remove_finding(merged, merged->finding_count - 1);
    struct found *all = NULL;
    int count = 0;
    for (int run = 0; run < merged->run_count; run++)
        for (int i = 0; i < merged->runs[run].finding_count; i++)
            if (stands(&judgement->runs[run], &merged->runs[run].findings[i]))
                *APPEND(all, count) = (struct found){&merged->runs[run].findings[i], run};
    if (all)
        qsort(all, (size_t)count, sizeof *all, by_finding_then_run);
    for (int i = 0; i < count; i++)
        if (i == 0 || compare_findings(all[i - 1].finding, all[i].finding) != 0)
            copy_finding(merged, &all[i]);
    free(all);
}

void nodes_sum_up_runs(const struct node_judgement *judgement, struct record *merged)
{
    const struct record *first = merged->runs;
    collect_findings(judgement, merged);
    merged->nodes = judgement->count;
    merged->finished = merged->verified = true;
    merged->elapsed_s = 0;
    merged->note_count = 0;
    PUT(merged->started, "%s", first->started);
    PUT(merged->slurm_job_id, "%s", first->slurm_job_id);
    for (const struct record *run = first; run < END_OF(first, merged->run_count); run++) {
        const struct run_nodes *nodes = &judgement->runs[run - first];
        merged->finished &= run->finished || (judgement->count > 0 && nodes->cut_short &&
                                              !nodes->is_still_cut_short);
        merged->verified &= run->verified;
        merged->elapsed_s += run->elapsed_s;
        if (strcmp(run->slurm_job_id, first->slurm_job_id) != 0)
            merged->slurm_job_id[0] = '\0';
        if (run->backend[0])
            PUT(merged->backend, "%s", run->backend);
        if (run > first && run_began_before(run, run - 1))
            record_add_note(merged, NONE,
                            "Run %d began before run %d, so it clears nothing of it. Give the "
                            "reports oldest first.",
                            (int)(run - first) + 1, (int)(run - first));
    }
}
