// The patterns that signatures are written in. A character stands for itself, except:
//   \n      the start or the end of a line     *    any text in the line
//   {a|b}   either text                        ~    any text, over three line ends at most
//   %d      a number                           %n   a number, which is kept
//   %r      ranks, as in "3" or "1, 2"         %t   a launcher's task number
//   %h      a host's name                      %v   a word, which is kept and may be empty
#pragma once

#include "base/names.h"

#include <stddef.h>

enum { MOST_NAMED_RANKS = 64 };

struct slice {
    const char *chars;
    size_t length;
};

struct captures {
    int ranks[MOST_NAMED_RANKS], rank_count;
    int number, task; // or NONE
    struct slice host, value;
};

struct phrase {
    const char *pattern;
    struct slice key; // the longest run of plain characters before any ~
};

// The text around a place. `line` starts with the line end before it, if that is in reach.
struct surroundings {
    const char *line, *line_end, *end;
};

struct phrase phrase_compile(const char *pattern);

// Whether the rest of the pattern fits around a copy of its key at `at`.
bool phrase_matches(const struct phrase *phrase, const struct surroundings *around, const char *at,
                    struct captures *captures);

// The last match in the line whose key ends by `limit`.
bool phrase_find_last(const struct phrase *phrase, const struct surroundings *around,
                      const char *limit, struct captures *captures);

static inline bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}
