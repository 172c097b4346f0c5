#include "doctor/doctor.h"

#include "base/hash.h"
#include "base/sort.h"

#include <math.h>

struct keyed_rank {
    uint64_t key;
    int rank;
};

static int by_key(const void *left, const void *right)
{
    const struct keyed_rank *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key) : a->rank - b->rank;
}

static int odd_one_first(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->nodes != b->nodes   ? a->nodes - b->nodes
           : a->count != b->count ? a->count - b->count
                                  : a->ranks[0] - b->ranks[0];
}

static uint64_t key_of_words(const struct doctor *doctor, int rank, rank_words *words_of)
{
    struct text words = {0};
    words_of(doctor, rank, &words);
    uint64_t key = words.length ? hash_string(0, words.chars) | 1 : 0;
    text_free(&words);
    return key;
}

struct grouping group_ranks(const struct doctor *doctor, rank_key *key_of, rank_words *words_of)
{
    const struct record *record = doctor->record;
    int size = record->rank_count;
    struct keyed_rank *keyed = NEW_ARRAY(struct keyed_rank, size);
    for (int rank = 0; rank < size; rank++)
        keyed[rank] = (struct keyed_rank){
            key_of ? key_of(doctor, rank) : key_of_words(doctor, rank, words_of), rank};
    qsort(keyed, (size_t)size, sizeof *keyed, by_key);
    struct grouping grouping = {NEW_ARRAY(struct group, size), NEW_ARRAY(int, size), 0};
    int *last_group_on_node = NEW_ARRAY(int, size);
    for (int i = 0; i < size; i++) {
        grouping.ranks[i] = keyed[i].rank;
        grouping.left_out += keyed[i].key == 0;
        if (keyed[i].key == 0)
            continue;
        if (i == 0 || keyed[i].key != keyed[i - 1].key)
            grouping.groups[grouping.count++].ranks = &grouping.ranks[i];
        struct group *group = &grouping.groups[grouping.count - 1];
        int *last_group = &last_group_on_node[record->ranks[keyed[i].rank].node];
        group->count++;
        group->nodes += *last_group != grouping.count;
        *last_group = grouping.count;
    }
    qsort(grouping.groups, (size_t)grouping.count, sizeof *grouping.groups, odd_one_first);
    free(last_group_on_node);
    free(keyed);
    return grouping;
}

void grouping_free(struct grouping *grouping)
{
    free(grouping->groups);
    free(grouping->ranks);
}

int grouping_nodes(const struct doctor *doctor, const struct grouping *grouping)
{
    int *nodes = NEW_ARRAY(int, doctor->record->rank_count), count = 0;
    for (int i = grouping->left_out; i < doctor->record->rank_count; i++)
        nodes[count++] = doctor->record->ranks[grouping->ranks[i]].node;
    count = sort_distinct(nodes, count);
    free(nodes);
    return count;
}

void grouping_tell(const struct doctor *doctor, const struct grouping *grouping,
                   rank_words *words_of, struct text *text)
{
    for (int i = 0; i < grouping->count; i++) {
        const struct group *group = &grouping->groups[i];
        if (i >= MOST_TOLD && i < grouping->count - 1)
            continue;
        struct text words = {0};
        words_of(doctor, group->ranks[0], &words);
        text_add(text, "%s On ", i ? "." : "");
        record_name_ranks(doctor->record, text, group->ranks, group->count);
        text_add(text, ": %s", text_chars(&words));
        text_free(&words);
    }
    int untold = grouping->count - MOST_TOLD - 1;
    if (untold > 0)
        text_add(text, ". %d more case%s like these", untold, plural(untold));
    text_add(text, ".");
}

void blame_group(struct new_finding *finding, const struct group *group)
{
    for (int i = 0; i < group->count; i++)
        finding_blame(finding, group->ranks[i]);
}

void blame_odd_ones(const struct doctor *doctor, const struct grouping *grouping,
                    struct new_finding *finding)
{
    // Of two nodes that differ, the one with more ranks is no more likely to be right.
    const struct group *usual = &grouping->groups[grouping->count - 1];
    bool stands_out = usual->nodes > usual[-1].nodes ||
                      (usual->nodes == doctor->record->nodes && usual->count > usual[-1].count);
    for (int i = 0; stands_out && i < grouping->count - 1; i++)
        blame_group(finding, &grouping->groups[i]);
}

struct new_finding finding_start_warning(enum finding_id id)
{
    struct new_finding finding = finding_start(id, NONE);
    finding.severity = SEVERITY_WARN;
    return finding;
}

static bool apply_one(const struct doctor *doctor, const struct check *check)
{
    struct grouping faults = group_by_words(doctor, check->fault);
    bool is_clear = faults.count == 0;
    if (!is_clear) {
        struct new_finding finding = finding_start(check->id, NONE);
        finding.severity = check->severity;
        for (int i = 0; i < faults.count; i++)
            blame_group(&finding, &faults.groups[i]);
        if (check->blames == BLAME_NOBODY ||
            (check->blames == BLAME_UNLESS_ALL && finding.rank_count == doctor->record->rank_count))
            finding.rank_count = 0;
        text_add(&finding.message, "%s", check->headline);
        grouping_tell(doctor, &faults, check->fault, &finding.message);
        if (check->remedy)
            text_add(&finding.remedy, "%s", check->remedy);
        if (check->advise)
            check->advise(doctor, faults.groups[0].ranks[0], &finding.remedy);
        record_add_finding(doctor->record, &finding);
    }
    grouping_free(&faults);
    return is_clear || check->severity != SEVERITY_FAIL || record_waives(doctor->record, check->id);
}

bool doctor_apply(const struct doctor *doctor, const struct check *checks, size_t count)
{
    bool holds = true;
    for (size_t i = 0; i < count; i++)
        holds &= apply_one(doctor, &checks[i]);
    return holds;
}

void doctor_warn_of_path(const struct doctor *doctor, rank_words *cause, const char *headline,
                         const char *remedy)
{
    apply_one(doctor, &(struct check){FINDING_SLOW_PATH, SEVERITY_WARN, cause, headline, remedy,
                                      .blames = BLAME_UNLESS_ALL});
}

static int by_kind(const void *left, const void *right)
{
    return ORDER(((const struct sample *)left)->kind, ((const struct sample *)right)->kind);
}

static int by_kind_and_value(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->kind != b->kind ? by_kind(a, b) : ORDER(a->value, b->value);
}

void samples_add(struct samples *samples, uint64_t kind, double value)
{
    *APPEND(samples->list, samples->count) = (struct sample){kind, value};
}

void samples_reduce(struct samples *all)
{
    struct sample *samples = all->list;
    int count = all->count;
    if (count > 0)
        qsort(samples, (size_t)count, sizeof *samples, by_kind_and_value);
    int kinds = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        struct sample commonest = samples[first];
        for (int run = 0, longest = 0; end < count && samples[end].kind == commonest.kind; end++) {
            run = end > first && samples[end].value == samples[end - 1].value ? run + 1 : 1;
            if (run >= longest) {
                longest = run;
                commonest = samples[end];
            }
        }
        samples[kinds++] = commonest;
    }
    all->count = kinds;
}

double samples_usual(const struct samples *samples, uint64_t kind)
{
    const struct sample wanted = {kind}, *found = NULL;
    if (samples->count > 0)
        found = bsearch(&wanted, samples->list, (size_t)samples->count, sizeof wanted, by_kind);
    return found ? found->value : NAN;
}
