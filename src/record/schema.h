// The stored form of a record, declared once for writing, reading, freeing and documenting.
#pragma once

#include "base/text.h"

enum field_type {
    FIELD_END,
    FIELD_INT,      // int
    FIELD_INT64,    // int64_t
    FIELD_REAL,     // double
    FIELD_BOOL,     // bool
    FIELD_CHARS,    // char[size]
    FIELD_STRING,   // char *, owned
    FIELD_NAME,     // an int that indexes `names`
    FIELD_SET,      // a uint64_t with a bit for each of `names`
    FIELD_OBJECT,   // a struct with `members`
    FIELD_OPTIONAL, // the same, but it starts with a bool that says whether it is there
    FIELD_PAIR,     // two of members[0], side by side
    FIELD_LIST,     // an owned array of members[0], with an int at `count_offset`
    FIELD_COLUMNS,  // an owned array of structs, stored as one array for each of `members`
};

enum { SCHEMA_MOST_KEYS = 128 }; // of one object

struct field {
    const char *key, *about;
    enum field_type type;
    size_t offset, count_offset;
    size_t size; // of the value, or of one element
    const char *const *names;
    const struct field *members;
    bool may_be_none; // it may be null
    bool is_required; // by the published schema
    bool is_rank;     // an index into the ranks
    bool is_summed;   // with other counts, in many ways, so their total must not overflow
    bool is_derived;  // it is written, and never read
    bool has_default; // else a missing key reads as null, false or empty
    int initial;
};

extern const struct field record_schema[], rank_schema[], result_schema[], link_schema[],
    node_schema[], finding_schema[], mark_schema[];

// Gives a number, a flag or a name its default, or else null.
void field_set_default(const struct field *field, void *object);

// The same for all the members of a zeroed `object`.
void schema_set_defaults(const struct field *fields, void *object);

// Frees all that `object` owns through `fields`.
void schema_free(const struct field *fields, void *object);

// The documents that are generated from the schema and from the table of findings.
void reference_findings(struct text *out);    // docs/findings.md
void reference_json(struct text *out);        // docs/json.md
void reference_json_schema(struct text *out); // docs/report.schema.json
