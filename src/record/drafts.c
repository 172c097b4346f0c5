// Writing findings: who is named, in words and in lists.
#include "record/record.h"

#include "base/alloc.h"
#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

struct draft draft_finding(enum finding_id id, int test)
{
    return (struct draft){.id = id, .severity = SEVERITY_FAIL, .test = test};
}

void draft_blame(struct draft *draft, int rank)
{
    *APPEND(draft->ranks, draft->rank_count) = rank;
}

void draft_discard(struct draft *draft)
{
    free(draft->ranks);
    text_free(&draft->message);
    text_free(&draft->remedy);
    *draft = draft_finding(draft->id, draft->test);
}

static int by_host_name(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

// The distinct known hosts of these ranks, sorted. The caller frees the array.
static const char **hosts_of(const struct record *record, const int *ranks, int count, int *found)
{
    const char **hosts = NEW_ARRAY(const char *, count);
    int known = 0;
    for (int i = 0; i < count; i++)
        if (ranks[i] < record->rank_count && record->ranks[ranks[i]].host[0])
            hosts[known++] = record->ranks[ranks[i]].host;
    qsort((void *)hosts, (size_t)known, sizeof *hosts, by_host_name);
    *found = 0;
    for (int i = 0; i < known; i++)
        if (i == 0 || strcmp(hosts[i], hosts[*found - 1]) != 0)
            hosts[(*found)++] = hosts[i];
    return hosts;
}

// Where a scheduler shows each rank only its own device, every index is 0.
static void name_device(const struct record *record, struct text *text,
                        const struct rank_record *rank)
{
    const struct device_identity *device = &rank->device;
    if (device->is_present && device->index != rank->local_rank && device->bus_id[0])
        text_add(text, ", %s %s", record_device_word(record), device->bus_id);
    else if (device->is_present)
        text_add(text, ", %s %d", record_device_word(record), device->index);
}

// Scattered ranks, and names that do not fold, could fill pages. A finding's lists have them all.
static void abridge(struct text *text, size_t start, int count)
{
    enum { LONGEST_LIST = 240 };
    if (text->length - start <= LONGEST_LIST)
        return;
    const char *list = text->chars + start, *comma = memrchr(list, ',', LONGEST_LIST);
    if (!comma)
        return;
    const char *bracket = strpbrk(comma, "[]");
    bool is_in_brackets = bracket && *bracket == ']';
    text->length = (size_t)(comma - text->chars);
    text_add(text, ",...%s, %d in all", is_in_brackets ? "]" : "", count);
}

void record_name_ranks(const struct record *record, struct text *text, const int *ranks, int count)
{
    text_add(text, "rank%s ", plural(count));
    size_t start = text->length;
    text_add_ranges(text, ranks, count);
    abridge(text, start, count);
    int host_count;
    const char **hosts = hosts_of(record, ranks, count, &host_count);
    if (host_count > 0) {
        text_add(text, " (");
        start = text->length;
        text_add_hosts(text, hosts, host_count);
        abridge(text, start, host_count);
        if (count == 1)
            name_device(record, text, &record->ranks[ranks[0]]);
        text_add(text, ")");
    }
    free((void *)hosts);
}

void record_add_inventory(struct record *record, const char *name, const char *value,
                          const int *ranks, int count)
{
    int host_count;
    const char **hosts = hosts_of(record, ranks, count, &host_count);
    struct text folded = {0};
    text_add_hosts(&folded, hosts, host_count);
    *APPEND(record->inventory, record->inventory_count) = (struct inventory_item){
        alloc_string(name), alloc_string(value), alloc_string(text_chars(&folded)),
        count > 0 ? count : record->rank_count};
    text_free(&folded);
    free((void *)hosts);
}

void record_name_rank(const struct record *record, struct text *text, int rank)
{
    record_name_ranks(record, text, &rank, 1);
}

void record_name_blamed(const struct record *record, struct text *text, struct draft *draft)
{
    draft->rank_count = sort_distinct(draft->ranks, draft->rank_count);
    record_name_ranks(record, text, draft->ranks, draft->rank_count);
}

static struct finding *earlier_finding(const struct record *record, const struct draft *draft)
{
    for (int i = 0; draft->test != NONE && i < record->finding_count; i++) {
        struct finding *old = &record->findings[i];
        if (old->id == (int)draft->id && old->test == draft->test &&
            old->severity == (int)draft->severity && old->rank_count == draft->rank_count &&
            (old->rank_count == 0 ||
             memcmp(old->ranks, draft->ranks, (size_t)old->rank_count * sizeof *old->ranks) == 0))
            return old;
    }
    return NULL;
}

static int64_t cycle_of(const struct record *record, const struct draft *draft)
{
    return draft->test == NONE || record->finished ? NONE : record->cycles + 1;
}

static void append_finding(struct record *record, struct draft *draft, bool was_warning)
{
    struct finding *finding = APPEND(record->findings, record->finding_count);
    *finding = (struct finding){
        .id = (int)draft->id,
        .severity = (int)draft->severity,
        .test = draft->test,
        .names_a_path = draft->names_a_path && draft->rank_count > 0,
        .was_warning = was_warning,
        .ranks = draft->ranks,
        .rank_count = draft->rank_count,
        .message = alloc_string(text_chars(&draft->message)),
        .remedy = alloc_string(text_chars(&draft->remedy)),
        .first_cycle = draft->first_cycle ? draft->first_cycle : cycle_of(record, draft),
        .last_cycle = draft->last_cycle ? draft->last_cycle : cycle_of(record, draft),
    };
    draft->ranks = NULL;
    const char **hosts =
        hosts_of(record, finding->ranks, finding->rank_count, &finding->host_count);
    finding->hosts = NEW_ARRAY(struct host_name, finding->host_count);
    for (int i = 0; i < finding->host_count; i++)
        PUT(finding->hosts[i].chars, "%s", hosts[i]);
    free((void *)hosts);
}

bool record_waives(const struct record *record, enum finding_id id)
{
    return record->waived >> id & 1;
}

void record_add_finding(struct record *record, struct draft *draft)
{
    bool was_warning = false;
    if (record_waives(record, draft->id)) {
        draft->severity = SEVERITY_INFO;
        text_add(&draft->message, " (Waived.)");
    } else if (record->strict && draft->severity == SEVERITY_WARN) {
        draft->severity = SEVERITY_FAIL;
        was_warning = true;
    }
    draft->rank_count = sort_distinct(draft->ranks, draft->rank_count);
    struct finding *earlier = earlier_finding(record, draft);
    if (earlier)
        earlier->last_cycle = cycle_of(record, draft);
    else
        append_finding(record, draft, was_warning);
    draft_discard(draft);
}

void record_remove_finding(struct record *record, int index)
{
    struct finding *finding = &record->findings[index];
    free(finding->ranks);
    free(finding->hosts);
    free(finding->message);
    free(finding->remedy);
    record->finding_count--;
    memmove(finding, finding + 1, (size_t)(record->finding_count - index) * sizeof *finding);
}
