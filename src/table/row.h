// Splitting one row of separated text into its fields.
#pragma once

#include <stdbool.h>

enum { ROW_MAX_BYTES = 64 << 10 };

// Too large for the stack.
struct row {
    struct row_field {
        char *text;
        int line;
        bool is_digits; // and not in quotes, so it may be a piece of a longer number
    } fields[ROW_MAX_BYTES + 1];
    int field_count;
    char chars[ROW_MAX_BYTES + 2];
};

struct row_cursor {
    const char *at;
    int line;
};

// Moves the cursor past the row. Returns NULL, or what is wrong with it.
const char *row_split(struct row *row, struct row_cursor *cursor, char separator);
void row_skip_line(struct row_cursor *cursor);
