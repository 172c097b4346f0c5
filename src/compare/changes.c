// What changed in hardware, versions and settings. Facts are kept by host, source and name.
#include "compare/parts.h"

#include "cli/table.h"

#include <jansson.h>

const char *const change_kind_names[] = {"hardware", "system", "setting", NULL};

enum source { NODE, DEVICES, NICS, SERIALS, SYSTEM, VARIABLES, OPTIONS, SOURCE_COUNT };

// A fact that a complete source lacks is gone. In another, the run just does not know it.
static const struct {
    enum change_kind kind;
    bool is_complete;
} SOURCES[SOURCE_COUNT] = {
    [NODE] = {CHANGE_HARDWARE, true},   [DEVICES] = {CHANGE_HARDWARE, true},
    [NICS] = {CHANGE_HARDWARE, true},   [SERIALS] = {CHANGE_HARDWARE, false},
    [SYSTEM] = {CHANGE_SYSTEM, false},  [VARIABLES] = {CHANGE_SETTING, true},
    [OPTIONS] = {CHANGE_SETTING, true},
};

static const char WHOLE_JOB[] = "";

static json_t *put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) != 0)
        alloc_checked(NULL);
    return value;
}

// An array with a place for each source. The domain is dropped, as it is in a log of nccl-tests.
static json_t *sources_of(json_t *facts, const char *host, bool adds)
{
    struct host_name name = summary_short_host(host);
    json_t *sources = json_object_get(facts, name.chars);
    return sources || !adds ? sources : put(facts, name.chars, json_pack("[nnnnnnn]"));
}
_Static_assert(SOURCE_COUNT == 7, "one null for each");

// Makes the source known, even if it stays empty.
static json_t *open_source(json_t *sources, enum source source)
{
    if (json_is_null(json_array_get(sources, source)) &&
        json_array_set_new(sources, source, json_object()) != 0)
        alloc_checked(NULL);
    return json_array_get(sources, source);
}

// A fact is a set of values, since the ranks of a node may differ.
static void learn(json_t *sources, enum source source, const char *name, const char *value)
{
    if (!*value)
        return;
    json_t *facts = open_source(sources, source), *values = json_object_get(facts, name);
    put(values ? values : put(facts, name, json_object()), value, json_null());
}

static void learn_of_rank(json_t *facts, const struct rank_record *rank)
{
    json_t *sources = sources_of(facts, rank->host, true);
    char name[2 * NAME_BYTES], rate[NAME_BYTES];
    learn(sources, NODE, "node", "present");
    if (rank->device.is_present) {
        PUT(name, "device at %s", rank->device.bus_id);
        learn(sources, DEVICES, name, rank->device.uuid);
        PUT(name, "serial at %s", rank->device.bus_id);
        learn(sources, SERIALS, name, rank->device.serial);
        learn(sources, SYSTEM, "device firmware", rank->device.vbios);
    }
    if (rank->nic.is_present) {
        PUT(name, "NIC %s", rank->nic.name);
        PUT(rate, "%g Gb/s", rank->nic.gbit_s);
        learn(sources, NICS, name, rank->nic.gbit_s > 0 ? rate : "present");
        learn(sources, SYSTEM, "NIC firmware", rank->nic.firmware);
    }
}

struct listing {
    json_t *facts;
    const struct inventory_item *item;
    size_t hosts_left; // a short list can name millions
};

static bool learn_item(void *context, const char *host)
{
    struct listing *listing = context;
    json_t *sources = sources_of(listing->facts, host, false);
    const char *name = listing->item->name;
    if (sources)
        learn(sources, strchr(name, '_') ? VARIABLES : SYSTEM, name, listing->item->value);
    return --listing->hosts_left > 0;
}

static void learn_inventory(const struct comparison *comparison, json_t *facts,
                            const struct record *record)
{
    const char *host;
    json_t *sources;
    for (int i = 0; i < record->inventory_count; i++) {
        struct listing listing = {facts, &record->inventory[i], (size_t)record->rank_count + 1};
        if (strcmp(listing.item->name, "boot id") == 0) // new at every boot
            continue;
        (void)comparison->each_host(listing.item->hosts, learn_item, &listing); // as far as it goes
        json_object_foreach (facts, host, sources) {
            open_source(sources, VARIABLES);
            if (!listing.item->hosts[0])
                (void)learn_item(&listing, host);
        }
    }
}

static json_t *facts_of(const struct comparison *comparison, const struct record *record)
{
    json_t *facts = alloc_checked(json_object());
    for (int rank = 0; rank < record->rank_count; rank++)
        if (record->ranks[rank].host[0])
            learn_of_rank(facts, &record->ranks[rank]);
    learn_inventory(comparison, facts, record);
    json_t *job = sources_of(facts, WHOLE_JOB, true);
    learn(job, SYSTEM, "ddpbench", record->version);
    learn(job, SYSTEM, "back end", record->backend);
    learn(job, SYSTEM, "library", record->library);
    for (const struct option_spec *spec = option_table; record->settings && spec->name; spec++) {
        const char *given = record_setting(record, spec->name),
                   *value = given ? given : spec->initial;
        char flag[2 * NAME_BYTES];
        PUT(flag, "--%s", spec->name);
        if (value && !spec->is_local && spec->offset != offsetof(struct options, baseline))
            learn(job, OPTIONS, flag, value);
    }
    return facts;
}

// NULL for none.
static char *join(json_t *values)
{
    struct text text = {0};
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at))
        text_add_item(&text, "; ", "%s", json_object_iter_key(at));
    return text.chars;
}

struct step {
    struct comparison *comparison;
    int run;
    json_t *index; // of this run's changes, so that hosts can share one
    const char *host;
};

static void weigh_fact(struct step *step, enum source source, const char *name, json_t *before,
                       json_t *after)
{
    if (json_equal(before, after) || (!(before && after) && !SOURCES[source].is_complete))
        return;
    struct comparison *comparison = step->comparison;
    struct change fresh = {step->run, SOURCES[source].kind, alloc_string(name), join(before),
                           join(after)};
    struct text key = {0};
    text_add(&key, "%s\n%s\n%s", name, change_value(fresh.before), change_value(fresh.after));
    json_t *place = json_object_get(step->index, key.chars);
    if (place) {
        change_free(&fresh);
    } else {
        place = put(step->index, key.chars, json_integer(comparison->change_count));
        *APPEND(comparison->changes, comparison->change_count) = fresh;
    }
    text_free(&key);
    struct change *change = &comparison->changes[json_integer_value(place)];
    if (*step->host)
        *APPEND(change->hosts, change->host_count) = step->host;
}

static void update_source(struct step *step, json_t *known, enum source source, json_t *fresh)
{
    bool was_known = source == NODE ? step->run > 0 : json_is_object(json_array_get(known, source));
    json_t *old = open_source(known, source), *values;
    const char *name;
    json_object_foreach (old, name, values)
        weigh_fact(step, source, name, values, json_object_get(fresh, name));
    json_object_foreach (fresh, name, values)
        if (was_known && !json_object_get(old, name))
            weigh_fact(step, source, name, NULL, values);
    if ((SOURCES[source].is_complete && json_object_clear(old) != 0) ||
        (json_is_object(fresh) && json_object_update(old, fresh) != 0))
        alloc_checked(NULL);
}

void change_free(struct change *change)
{
    free(change->name);
    free(change->before);
    free(change->after);
    free((void *)change->hosts);
}

void changes_add_run(struct comparison *comparison, int run, const struct record *record)
{
    json_t *facts = facts_of(comparison, record), *known;
    struct step step = {comparison, run, alloc_checked(json_object())};
    json_object_foreach (facts, step.host, known)
        sources_of(comparison->facts, step.host, true);
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        json_object_foreach (comparison->facts, step.host, known) {
            json_t *fresh = json_array_get(json_object_get(facts, step.host), source);
            if (json_is_object(fresh) || source == NODE)
                update_source(&step, known, source, fresh);
        }
    }
    json_decref(step.index);
    json_decref(facts);
}
