// Tables as spreadsheets save them and people type them: any usual encoding, line end and
// separator, quotes, padding, empty rows, comments, a title above the header, and extra columns.
// Every function that returns false has added "FILE:LINE: cause" to `problem`.
#ifndef TABLE_TABLE_H
#define TABLE_TABLE_H

#include "base/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TABLE_MAX_BYTES = 32 << 20,
    TABLE_MAX_ROW_BYTES = 64 << 10,
    TABLE_MAX_TITLE_LINES = 200,
};

struct table_column {
    const char *name; // a heading matches it by letters and digits alone, in any case
    bool required;    // the header is the first row that has all of these
    bool numeric;     // its cells show whether the file writes a decimal point or a comma
    // If the column is absent, a heading that matches is a mistake and not an extra column. These
    // are patterns for heading_matches().
    const char *lookalikes;
};

enum { TABLE_MAX_COLUMNS = 16 };

struct table_format {
    const struct table_column *columns;
    int column_count;
    int max_rows;
    // Whether text that would be skipped, with these cells in the format's order, is surely a row.
    bool (*is_row)(const char *const *cells, const void *context);
    const void *context;
};

struct table_cell {
    const char *text; // UTF-8, trimmed, printable; "" if the cell is empty or its column absent
    int line;
    int column; // in the format
};

// What a mark does in the cells where it can mean only one thing.
struct mark_uses {
    bool before_decimals, between_thousands;
};

struct table {
    const char *file;
    const struct table_format *format;
    int header_line;
    int row_count;            // at least 1
    int *positions;           // of each of the format's columns in the file, or NONE
    struct table_cell *cells; // row by row
    char *chars;
    char separator;
    struct mark_uses point, comma;
};

// `file` and `format` must outlive the table. Free it whatever the result.
bool table_read(struct table *table, const struct table_format *format, const char *file,
                const char *bytes, size_t size, struct text *problem);
void table_free(struct table *table);

bool table_has_column(const struct table *table, int column);
const struct table_cell *table_cell(const struct table *table, int row, int column);

// How much of `text` fits in `bytes` without ending inside a character.
int table_text_within(const char *text, int bytes);

// Both return false. The first gives "FILE:LINE: cause", or "FILE: cause" for line 0; the second
// gives "FILE:LINE: COLUMN 'text' cause", or "FILE:LINE: COLUMN is empty".
bool table_refuse_line(const struct table *table, int line, struct text *problem,
                       const char *format, ...) PRINTF_LIKE(4);
bool table_refuse_cell(const struct table *table, const struct table_cell *cell,
                       struct text *problem, const char *cause);

// Numbers that are not negative, with either decimal mark and with thousands separators. One that
// could mean two things, such as 1,500, is refused unless the file settles it.
// `unit` may follow the number; it can be NULL.
bool table_number(const struct table *table, const struct table_cell *cell, const char *unit,
                  double *value, struct text *problem);
bool table_integer(const struct table *table, const struct table_cell *cell, int64_t *value,
                   struct text *problem);
// Also "8G", "8 GiB" or "1,5G".
bool table_size(const struct table *table, const struct table_cell *cell, int64_t *bytes,
                struct text *problem);

// Whether it says Gb/s, which differs from GB/s by more than its case.
bool table_speaks_of_bits(const char *text);

#endif
