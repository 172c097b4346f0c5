// Column headings, of which only the letters and digits count, in any case.
#ifndef TABLE_HEADING_H
#define TABLE_HEADING_H

#include <stdbool.h>

bool heading_is(const char *heading, const char *name);

// `patterns` are a shell's, in lower case, with spaces between them. The first that fits decides,
// and one that starts with ! rules the text out. They apply to the whole heading, or to each word.
bool heading_matches(const char *heading, const char *patterns);
bool heading_has_word(const char *heading, const char *patterns);

#endif
