#include "record/record.h"

#include "base/alloc.h"
#include "base/version.h"
#include "record/schema.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define TEST_NAME(ID, name) #name,
const char *const test_names[] = {EACH_TEST(TEST_NAME) NULL};
const char *const verdict_names[] = {"incomplete", "pass", "fail", NULL};
const char *const rank_status_names[] = {"unknown", "ok", "suspect", "faulty", NULL};
const char *const result_status_names[] = {"pass", "fail", "skipped", NULL};
const char *const link_scope_names[] = {"intra-node", "inter-node", NULL};
const char *const link_status_names[] = {"not-judged", "ok", "slow", "dead", NULL};
const char *const test_state_names[] = {"not-asked", "not-run", "started", "finished", NULL};

const char *const mark_kind_names[] = {"criteria", "baseline", "for-information", NULL};
const char *const mark_status_names[] = {"not-measured", "met", "missed", NULL};

const struct vendor_terms host_terms = {
    .device = "device",
    .tool = "its vendor's tool",
    .device_remedy = "Look for errors in dmesg on that node, then reset or replace the device.",
    .node_remedy = "Check that /dev/shm has room on that node, and look at the processes with gdb "
                   "or pstack.",
};

void record_init(struct record *record)
{
    *record = (struct record){
        .terms = &host_terms,
        .schema_version = RECORD_SCHEMA_VERSION,
        .version = DDPBENCH_VERSION,
        .exit_code = EXIT_INTERRUPTED,
        .seed = NONE,
        .run_id = NONE,
        .nodes = NONE,
        .verified = true,
    };
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        record->coverage[scope].resolution_percent = NAN;
}

void record_free(struct record *record)
{
    for (int i = 0; i < record->result_count; i++)
        free(record->results[i].histogram);
    schema_free(record_schema, record);
    record_init(record);
}

void record_set_rank_count(struct record *record, int count)
{
    free(record->ranks);
    record->ranks = NEW_ARRAY(struct rank_record, count);
    record->rank_count = count;
    for (int rank = 0; rank < count; rank++)
        record->ranks[rank] =
            (struct rank_record){.rank = rank, .node = NONE, .local_rank = NONE, .pid = NONE};
}

bool record_same_node(const struct record *record, int rank, int other)
{
    const struct rank_record *a = &record->ranks[rank], *b = &record->ranks[other];
    return a->node == NONE ? a->host[0] && strcmp(a->host, b->host) == 0 : a->node == b->node;
}

struct link *record_link(struct record *record, int sender, int receiver)
{
    for (int tried = 0; tried < record->link_count; tried++) {
        int at = (record->next_link + tried) % record->link_count;
        if (record->links[at].ranks[0] == sender && record->links[at].ranks[1] == receiver) {
            record->next_link = at + 1;
            return &record->links[at];
        }
    }
    return record_new_link(record, sender, receiver);
}

struct link *record_new_link(struct record *record, int sender, int receiver)
{
    bool same_node = record_same_node(record, sender, receiver);
    struct link *link = APPEND(record->links, record->link_count);
    *link = (struct link){.ranks = {sender, receiver},
                          .scope = same_node ? SCOPE_INTRA_NODE : SCOPE_INTER_NODE,
                          .bytes = NONE,
                          .bandwidth_gb_s = NAN};
    return link;
}

void record_add_note(struct record *record, int test, const char *format, ...)
{
    struct note note = {.test = test};
    va_list arguments;
    va_start(arguments, format);
    text_put_list(note.text, sizeof note.text, format, arguments);
    va_end(arguments);
    for (int i = 0; i < record->note_count; i++)
        if (record->notes[i].test == test && strcmp(record->notes[i].text, note.text) == 0)
            return;
    enum { MOST_NOTES = 256 }; // figures in a note can differ in every cycle of a soak
    if (note.text[0] && record->note_count < MOST_NOTES)
        *APPEND(record->notes, record->note_count) = note;
}

bool record_devices_are_shared(const struct record *record)
{
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].id == FINDING_TOO_FEW_DEVICES ||
            record->findings[i].id == FINDING_DUPLICATE_DEVICE)
            return true;
    return false;
}

const char *record_setting(const struct record *record, const char *name)
{
    for (int i = 0; i < record->setting_count; i++)
        if (strcmp(record->settings[i].name, name) == 0)
            return record->settings[i].value;
    return NULL;
}

static const char NOT_COMPARED[] = "The groups are not compared: ";

void groups_note_not_compared(struct record *record, const char *why)
{
    record_add_note(record, TEST_BANDWIDTH, "%s%s.", NOT_COMPARED, why);
}

bool groups_were_compared(const struct record *record)
{
    for (int i = 0; i < record->note_count; i++)
        if (strncmp(record->notes[i].text, NOT_COMPARED, strlen(NOT_COMPARED)) == 0)
            return false;
    return (record->split == SPLIT_NODE || record->split == SPLIT_RAIL) &&
           record->tests[TEST_BANDWIDTH] == TEST_FINISHED;
}
