// Keeps text from outside, such as a host's name, from being read as anything but text.
#pragma once

#include "base/text_flush.h"

// A copy that is printable but for its tabs and newlines, which every file format can hold.
char *escape_printable(const char *chars);

// Like text_add(), but every %s is made printable and escaped, so that none can be forgotten. The
// other conversions are %%, %d, PRId64, and %f and %g with a precision; there are no widths.
void markup_add(struct text *text, const char *format, ...) PRINTF_LIKE(2); // HTML and XML
void labels_add(struct text *text, const char *format, ...) PRINTF_LIKE(2); // Prometheus

// Likewise. Each %s is one field: quoted if need be, and with an apostrophe wherever a formula
// could begin. NONE and NaN are empty fields.
void csv_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
