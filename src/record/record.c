#include "record/record.h"

#include "base/version.h"
#include "record/schema.h"

const struct vendor_terms host_terms = {
    .device = "device",
    .tool = "its vendor's tool",
    .device_remedy = "Look for errors in dmesg on that node, then reset or replace the device.",
    .node_remedy = "Check that /dev/shm has room on that node, and look at the processes with gdb "
                   "or pstack.",
};

void record_init(struct record *record)
{
    *record = (struct record){.terms = &host_terms, .version = DDPBENCH_VERSION};
    schema_set_defaults(record_schema, record);
    record->schema_version = RECORD_SCHEMA_VERSION;
    record->verified = true;
}

void record_free(struct record *record)
{
    for (int i = 0; i < record->result_count; i++)
        free(record->results[i].histogram);
    schema_free(record_schema, record);
    record_init(record);
}

void record_merge(struct record *merged, struct record *stored)
{
    merged->command = COMMAND_REPORT;
    if (stored->drain_limit.count != NONE || !isnan(stored->drain_limit.percent))
        merged->drain_limit = stored->drain_limit;
    bool is_merged = stored->run_count > 0;
    for (int i = 0; i < (is_merged ? stored->run_count : 1); i++) {
        struct record *from = is_merged ? &stored->runs[i] : stored;
        free(from->timeline); // only a trace shows it, and that is of one run
        from->timeline = NULL;
        from->span_count = 0;
        *APPEND(merged->runs, merged->run_count) = *from;
        record_init(from);
    }
    record_free(stored);
}

void record_set_rank_count(struct record *record, int count)
{
    free(record->ranks);
    record->ranks = NEW_ARRAY(struct rank_record, count);
    record->rank_count = count;
    for (int rank = 0; rank < count; rank++) {
        schema_set_defaults(rank_schema, &record->ranks[rank]);
        record->ranks[rank].rank = rank;
    }
}

bool record_same_node(const struct record *record, int rank, int other)
{
    const struct rank_record *a = &record->ranks[rank], *b = &record->ranks[other];
    return a->node == NONE ? a->host[0] && strcmp(a->host, b->host) == 0 : a->node == b->node;
}

int record_tier(const struct record *record, int rank, int other)
{
    const struct rank_record *a = &record->ranks[rank], *b = &record->ranks[other];
    if (record_same_node(record, rank, other) || (a->domain != NONE && a->domain == b->domain))
        return 0;
    int at[] = {a->leaf, b->leaf}, steps[] = {0, 0};
    if (at[0] == NONE || at[1] == NONE)
        return NONE;
    while (at[0] != at[1]) {
        int lower = at[1] > at[0];
        at[lower] = record->switches[at[lower]].parent;
        steps[lower]++;
    }
    return 1 + steps[steps[1] > steps[0]];
}

struct link *record_new_link(struct record *record, int sender, int receiver)
{
    struct link *link = APPEND(record->links, record->link_count);
    *link = (struct link){.ranks = {sender, receiver}};
    schema_set_defaults(link_schema, link);
    link->scope = record_same_node(record, sender, receiver) ? SCOPE_INTRA_NODE : SCOPE_INTER_NODE;
    link->tier = record_tier(record, sender, receiver);
    return link;
}

void record_keep_note(struct record *record, const struct note *note)
{
    for (int i = 0; i < record->note_count; i++)
        if (record->notes[i].test == note->test && strcmp(record->notes[i].text, note->text) == 0)
            return;
    enum { MOST_NOTES = 256 }; // figures in a note can differ in every cycle of a soak
    if (note->text[0] && record->note_count < MOST_NOTES)
        *APPEND(record->notes, record->note_count) = *note;
}

void record_add_note(struct record *record, int test, const char *format, ...)
{
    struct note note = {.test = test, .mark_kind = NONE};
    va_list arguments;
    va_start(arguments, format);
    text_put_list(note.text, sizeof note.text, format, arguments);
    va_end(arguments);
    record_keep_note(record, &note);
}

finding_set record_findings(const struct record *record, enum severity least)
{
    finding_set ids = 0;
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity <= (int)least)
            ids |= FINDING_BIT(record->findings[i].id);
    return ids;
}

bool record_devices_are_shared(const struct record *record)
{
    return record_findings(record, SEVERITY_INFO) &
           (FINDING_BIT(FINDING_TOO_FEW_DEVICES) | FINDING_BIT(FINDING_DUPLICATE_DEVICE));
}

const char *record_setting(const struct record *record, const char *name)
{
    for (int i = 0; i < record->setting_count; i++)
        if (strcmp(record->settings[i].name, name) == 0)
            return record->settings[i].value;
    return NULL;
}

void groups_note_not_compared(struct record *record, const char *why)
{
    record->groups_not_compared = true;
    record_add_note(record, TEST_BANDWIDTH, "The groups are not compared: %s.", why);
}

bool groups_were_compared(const struct record *record)
{
    return record->split != SPLIT_NONE && record->split != SPLIT_BY_RANK &&
           record->tests[TEST_BANDWIDTH] == TEST_FINISHED && !record->groups_not_compared;
}
