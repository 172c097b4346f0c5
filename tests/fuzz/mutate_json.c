// Changes values in a JSON document. Changing its bytes would seldom get past the JSON parser.
#include "fuzz.h"

#include "base/alloc.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

// libFuzzer's, and so absent where seeds are only replayed.
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

enum { STRING_ROOM = 600, BYTEWISE_ONE_IN = 20, TRIES_FOR_A_TYPE = 30, MOST_CHANGES = 8 };

static const char EDGE_VALUES[] =
    "[null, true, false, 0, 1, 2, 3, -1, 255, 65536, 2147483647, 4294967296, 9223372036854775807,"
    " 0.5, -0.5, 1e-320, 1e19, 1.7e308, -1.7e308, \"\", \"<&\\\"'\\n\\u001b%s\", [], {}]";

// A value, by where it is held.
struct place {
    json_t *holder;
    const char *key; // NULL in an array
    size_t index;
    json_t *value;
};

struct places {
    struct place *list;
    int count;
};

static void find_places(json_t *holder, struct places *places)
{
    struct place place = {.holder = holder};
    int first = places->count;
    json_array_foreach (holder, place.index, place.value)
        *APPEND(places->list, places->count) = place;
    json_object_foreach (holder, place.key, place.value)
        *APPEND(places->list, places->count) = place;
    for (int i = first, end = places->count; i < end; i++)
        find_places(places->list[i].value, places);
}

static size_t below(size_t limit, unsigned *seed)
{
    return (size_t)rand_r(seed) % limit;
}

// Mostly of the old value's type, or null, since any other is refused at once.
static json_t *edge_value(const json_t *old, unsigned *seed)
{
    json_t *values = alloc_checked(json_loads(EDGE_VALUES, 0, NULL)), *value = NULL;
    for (int tries = 0; tries < TRIES_FOR_A_TYPE; tries++) {
        value = json_array_get(values, below(json_array_size(values), seed));
        if (json_typeof(value) == json_typeof(old) || json_is_null(value) ||
            (json_is_boolean(value) && json_is_boolean(old)))
            break;
    }
    json_incref(value);
    json_decref(values);
    return value;
}

// NULL if the result is not UTF-8.
static json_t *changed_string(const json_t *string)
{
    char chars[STRING_ROOM];
    PUT(chars, "%s", json_string_value(string));
    size_t length = LLVMFuzzerMutate((uint8_t *)chars, strlen(chars), sizeof chars);
    return json_stringn(chars, strnlen(chars, length));
}

// The next value under the same key, which is how a name becomes another valid name.
static json_t *namesake(const struct places *places, const struct place *place, size_t from)
{
    for (size_t i = 0; place->key && i < (size_t)places->count; i++) {
        const struct place *other = &places->list[(from + i) % (size_t)places->count];
        if (other->key && strcmp(other->key, place->key) == 0 &&
            !json_equal(other->value, place->value))
            return json_deep_copy(other->value);
    }
    return NULL;
}

// A change that jansson refuses leaves the document as it was, which does no harm.
static void change(const struct places *places, unsigned *seed)
{
    const struct place *place = &places->list[below((size_t)places->count, seed)];
    size_t way = below(4, seed);
    if (!place->key && way < 2) {
        (void)(way == 0 ? json_array_remove(place->holder, place->index)
                        : json_array_append_new(place->holder, json_deep_copy(place->value)));
        return;
    }
    json_t *value = way == 0 ? namesake(places, place, below((size_t)places->count, seed))
                    : way == 1 && json_is_string(place->value) ? changed_string(place->value)
                                                               : NULL;
    value = value ? value : edge_value(place->value, seed);
    // Sums overflow, and maxima vanish, only when a whole column changes.
    for (int i = 0; way == 2 && place->key && i < places->count; i++) {
        const struct place *other = &places->list[i];
        if (other->key && strcmp(other->key, place->key) == 0 && json_is_number(other->value) &&
            other != place)
            (void)json_object_set_new(other->holder, other->key, json_deep_copy(value));
    }
    (void)(place->key ? json_object_set_new(place->holder, place->key, value)
                      : json_array_set_new(place->holder, place->index, value));
}

__attribute__((visibility("default"))) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                                                      size_t room, unsigned seed)
{
    json_t *document = json_loadb((const char *)data, size, 0, NULL);
    for (size_t left = 1 + below(MOST_CHANGES, &seed); left > 0; left--) {
        struct places places = {0};
        find_places(document, &places);
        if (places.count > 0)
            change(&places, &seed);
        free(places.list);
    }
    char *changed = below(BYTEWISE_ONE_IN, &seed) > 0 ? json_dumps(document, JSON_COMPACT) : NULL;
    if (changed && strlen(changed) <= room) {
        size = strlen(changed);
        memcpy(data, changed, size);
    } else {
        size = LLVMFuzzerMutate(data, size, room);
    }
    free(changed);
    json_decref(document);
    return size;
}
