// Assertions on text that is meant for a terminal.
#ifndef TESTS_LINES_H
#define TESTS_LINES_H

#include "verdicts.h"

static inline void assert_whole_lines_that_fit(const char *text)
{
    for (size_t length; *text; text += length + 1) {
        length = strcspn(text, "\n");
        if (length > TERMINAL_COLUMNS || text[length] != '\n')
            fail_msg("a line of %zu columns: %.*s", length, (int)length, text);
    }
}

static inline int count_mentions(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

#endif
