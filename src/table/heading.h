// Column headings, of which only the letters and digits count, in any case.
#ifndef TABLE_HEADING_H
#define TABLE_HEADING_H

#include <stdbool.h>

bool heading_is(const char *heading, const char *name);

// `patterns` are a shell's, in lower case, with spaces between them. The first that fits decides,
// and one that starts with ! rules the heading out.
bool heading_matches(const char *heading, const char *patterns);

// What follows a micro sign at the start of `text`, which stands for the u of a unit; else NULL.
const char *after_micro_sign(const char *text);

#endif
