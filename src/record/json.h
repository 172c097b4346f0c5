// A record's JSON form, in both directions.
#pragma once

#include "record/record.h"

enum { REPORT_MAX_BYTES = 1 << 30, REPORT_MAX_DEPTH = 16 };

// An item can take far more memory than its text. So a file may fill only this much, and some more
// for each byte read so far.
enum { REPORT_FREE_MEMORY = 32 << 20, REPORT_MEMORY_PER_BYTE = 8 };

// Quoted and escaped.
void json_add_string(struct text *text, const char *chars);

// False if the stream failed.
bool record_write_json(const struct record *record, FILE *out);

// Initialises `record`, and restores any finding that its data shows to be missing. On failure it
// is left empty, and `why`, which must start empty, says what is wrong.
bool record_read_json(struct record *record, FILE *in, struct text *why);
