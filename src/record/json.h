// A record's JSON form, in both directions.
#ifndef RECORD_JSON_H
#define RECORD_JSON_H

#include "record/record.h"

#include <stdio.h>

enum { REPORT_MAX_BYTES = 1 << 30 };

// False if the stream failed.
bool record_write_json(const struct record *record, FILE *out);

// Initialises `record`. On failure it is left empty, and `why` says what is wrong.
bool record_read_json(struct record *record, FILE *in, struct text *why);

#endif
