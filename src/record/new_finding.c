// Writing findings: who is named, in words and in lists.
#include "record/record.h"

#include "base/sort.h"
#include "record/schema.h"

struct new_finding finding_start(enum finding_id id, int test)
{
    return (struct new_finding){.id = id, .severity = finding_kinds[id].severity, .test = test};
}

void finding_blame(struct new_finding *finding, int rank)
{
    *APPEND(finding->ranks, finding->rank_count) = rank;
}

void finding_discard(struct new_finding *finding)
{
    free(finding->ranks);
    free(finding->switches);
    text_free(&finding->message);
    text_free(&finding->remedy);
    *finding = finding_start(finding->id, finding->test);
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
        text_add(text, ", %s %s", record->terms->device, device->bus_id);
    else if (device->is_present)
        text_add(text, ", %s %d", record->terms->device, device->index);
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

void record_name_blamed(const struct record *record, struct text *text, struct new_finding *finding)
{
    finding->rank_count = sort_distinct(finding->ranks, finding->rank_count);
    record_name_ranks(record, text, finding->ranks, finding->rank_count);
}

bool record_waives(const struct record *record, enum finding_id id)
{
    return record->waived & FINDING_BIT(id);
}

void record_weigh_finding(const struct record *record, struct finding *finding)
{
    if (record_waives(record, finding->id)) {
        struct text message = {0};
        text_add(&message, "%s (Waived.)", finding->message);
        free(finding->message);
        finding->message = message.chars;
        finding->severity = SEVERITY_INFO;
        finding->was_warning = false;
    } else if (record->strict && finding->severity == SEVERITY_WARN) {
        finding->severity = SEVERITY_FAIL;
        finding->was_warning = true;
    }
}

static bool are_alike(const struct finding *a, const struct finding *b)
{
    bool are_equal = a->id == b->id && a->test == b->test && a->subject == b->subject &&
                     a->severity == b->severity && a->was_warning == b->was_warning &&
                     a->names_a_path == b->names_a_path && a->rank_count == b->rank_count &&
                     a->switch_count == b->switch_count;
    for (int i = 0; are_equal && i < a->rank_count; i++)
        are_equal = a->ranks[i] == b->ranks[i];
    for (int i = 0; are_equal && i < a->switch_count; i++)
        are_equal = strcmp(a->switches[i].chars, b->switches[i].chars) == 0;
    return are_equal;
}

// Each earlier finding takes in one recurrence a cycle, so two findings of one cycle stay two.
static struct finding *earlier_finding(const struct record *record, const struct finding *finding,
                                       int64_t cycle)
{
    for (int i = 0; cycle > 1 && i < record->finding_count; i++) {
        struct finding *old = &record->findings[i];
        if (old->last_cycle != NONE && old->last_cycle < cycle && are_alike(old, finding))
            return old;
    }
    return NULL;
}

void record_add_finding(struct record *record, struct new_finding *fresh)
{
    int64_t cycle = fresh->test == NONE || record->finished ? NONE : record->cycles + 1;
    struct finding finding = {
        .id = (int)fresh->id,
        .severity = (int)fresh->severity,
        .test = fresh->test,
        .subject = fresh->subject,
        .names_a_path = fresh->names_a_path && fresh->rank_count > 0,
        .ranks = fresh->ranks,
        .rank_count = sort_distinct(fresh->ranks, fresh->rank_count),
        .message = alloc_string(text_chars(&fresh->message)),
        .remedy = alloc_string(fresh->remedy.length ? fresh->remedy.chars
                                                    : finding_kinds[fresh->id].remedy),
        .first_cycle = fresh->first_cycle ? fresh->first_cycle : cycle,
        .last_cycle = fresh->last_cycle ? fresh->last_cycle : cycle,
    };
    for (int i = 0; i < fresh->switch_count; i++)
        PUT(APPEND(finding.switches, finding.switch_count)->chars, "%s",
            record->switches[fresh->switches[i]].name);
    fresh->ranks = NULL;
    finding_discard(fresh);
    record_weigh_finding(record, &finding);
    struct finding *earlier = earlier_finding(record, &finding, cycle);
    if (earlier) {
        earlier->last_cycle = cycle;
        schema_free(finding_schema, &finding);
        return;
    }
    const char **hosts = hosts_of(record, finding.ranks, finding.rank_count, &finding.host_count);
    finding.hosts = NEW_ARRAY(struct host_name, finding.host_count);
    for (int i = 0; i < finding.host_count; i++)
        PUT(finding.hosts[i].chars, "%s", hosts[i]);
    free((void *)hosts);
    *APPEND(record->findings, record->finding_count) = finding;
}

void record_remove_finding(struct record *record, int index)
{
    struct finding *finding = &record->findings[index];
    schema_free(finding_schema, finding);
    record->finding_count--;
    memmove(finding, finding + 1, (size_t)(record->finding_count - index) * sizeof *finding);
}
