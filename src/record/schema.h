// The stored form of a record, declared once for writing, reading and freeing.
#ifndef RECORD_SCHEMA_H
#define RECORD_SCHEMA_H

#include <stdbool.h>
#include <stddef.h>

enum field_type {
    FIELD_END,
    FIELD_INT,      // int
    FIELD_INT64,    // int64_t
    FIELD_REAL,     // double
    FIELD_BOOL,     // bool
    FIELD_CHARS,    // char[size]
    FIELD_STRING,   // char *, owned
    FIELD_NAME,     // an int that indexes `names`
    FIELD_OBJECT,   // a struct with `members`
    FIELD_OPTIONAL, // the same, but it starts with a bool that says whether it is there
    FIELD_PAIR,     // two of members[0], side by side
    FIELD_LIST,     // an owned array of members[0], with an int at `count_offset`
    FIELD_COLUMNS,  // an owned array of structs, stored as one array for each of `members`
};

struct field {
    const char *key;
    enum field_type type;
    size_t offset;
    size_t size; // of the value, or of one element
    const char *const *names;
    bool may_be_none; // of a name
    const struct field *members;
    size_t count_offset;
};

extern const struct field record_schema[];

// Frees all that `object` owns through `fields`.
void schema_free(const struct field *fields, void *object);

#endif
