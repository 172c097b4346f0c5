// Splitting one row of separated text into its fields.
#ifndef TABLE_ROW_H
#define TABLE_ROW_H

struct row_field {
    char *text;
    int line;
};

// Zero is ready for use, and a row can be used again.
struct row {
    struct row_field *fields;
    int field_count;
    char *chars;
};

struct row_cursor {
    const char *at;
    int line;
};

// Moves the cursor past the row. Returns NULL, or what is wrong with it.
const char *row_split(struct row *row, struct row_cursor *cursor, char separator);
void row_skip_line(struct row_cursor *cursor);
void row_free(struct row *row);

#endif
