// Keeps text from outside, such as a host's name, from being read as anything but text.
#ifndef REPORT_ESCAPE_H
#define REPORT_ESCAPE_H

#include "base/text.h"

#include <stdbool.h>
#include <stdio.h>

// Like text_add(), but every %s is escaped, so that none can be forgotten. Bytes that are not UTF-8
// become U+FFFD, as do control characters other than tab and newline. The other conversions are
// %%, %d, PRId64, and %f and %g with a precision; there are no widths.
void markup_add(struct text *text, const char *format, ...) PRINTF_LIKE(2); // HTML and XML
void json_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void labels_add(struct text *text, const char *format, ...) PRINTF_LIKE(2); // Prometheus

// One field: quoted if need be, and with an apostrophe wherever a formula could begin.
void csv_add_field(struct text *text, const char *chars);

// Writes `text` and empties it. False if the stream failed.
bool text_flush(struct text *text, FILE *out);

#endif
