// A record's JSON form, in both directions.
#pragma once

#include "record/record.h"

enum { REPORT_MAX_BYTES = 1 << 30, REPORT_MAX_DEPTH = 16 };

// A parsed item takes far more memory than its text, so a file may hold only so many for its size:
// `free`, and one more for every `bytes_each` read so far.
enum json_item { JSON_CONTAINERS, JSON_STRINGS, JSON_VALUES, JSON_ITEM_COUNT };
extern const struct json_limit {
    const char *name;
    int64_t free, bytes_each;
} json_limits[JSON_ITEM_COUNT];

// False if the stream failed.
bool record_write_json(const struct record *record, FILE *out);

// Initialises `record`, and restores any finding that its data shows to be missing. On failure it
// is left empty, and `why`, which must start empty, says what is wrong.
bool record_read_json(struct record *record, FILE *in, struct text *why);
