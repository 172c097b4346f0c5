// Comparing words as people type them.
#pragma once

#include <stdbool.h>

// Column headings, of which only the letters and digits count, in any case.
bool heading_is(const char *heading, const char *name);

// `patterns` are a shell's, in lower case, with spaces between them. The first that fits decides,
// and one that starts with ! rules the text out. They apply to the whole heading, or to each word.
bool heading_matches(const char *heading, const char *patterns);
bool heading_has_word(const char *heading, const char *patterns);

// One spelling for names that differ only by case, Unicode form, runs of spaces or periods at the
// end. `name` is UTF-8. The caller frees the result.
char *heading_fold(const char *name);
