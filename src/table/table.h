// Tables as spreadsheets save them and people type them: any usual encoding, line end and
// separator, quotes, padding, empty rows, comments, a title above the header, and extra columns.
// Every table_ function that returns false has added "FILE:LINE: cause" to the table's `problem`.
#pragma once

#include "base/text.h"
#include "table/heading.h"
#include "table/number.h"

enum { TABLE_MAX_BYTES = 32 << 20, TABLE_MAX_TITLE_LINES = 200, TABLE_MAX_COLUMNS = 16 };

struct table_column {
    const char *name; // a heading matches it by letters and digits alone, in any case
    bool required;    // the header is the first row that has all of these
    bool numeric;     // its cells show whether the file writes a decimal point or a comma
    // If the column is absent, a heading that matches is a mistake and not an extra column. These
    // are patterns for heading_matches().
    const char *lookalikes;
};

struct table_cell {
    const char *text; // UTF-8, trimmed, printable; "" if the cell is empty or its column absent
    int line;
    int column;                     // in the format
    int row_width;                  // how many cells its row has in the file
    bool is_digits, next_is_digits; // without quotes; if both, a separator may have split a value
};

struct table_format {
    const struct table_column *columns;
    int column_count;
    int max_rows;
    // Whether text that would be skipped, with these cells in the format's order, is surely a row.
    bool (*is_row)(const struct table_cell *cells, const void *context);
    const void *context;
    // NULL, or what is wrong with a column, whether or not it is one of the format's. It is asked
    // again once the rows are read, if half or more of its cells with text are figures.
    const char *(*check_heading)(const char *heading, bool is_known, bool holds_figures);
};

// The caller sets the first three, which must outlive it, and zeroes the rest.
struct table {
    const struct table_format *format;
    const char *file;
    struct text *problem;
    int header_line, header_width, narrowest_row;
    int row_count;                    // at least 1
    int positions[TABLE_MAX_COLUMNS]; // of each of the format's columns in the file, or NONE
    const char **headings;            // of all the file's columns
    struct table_cell *cells;         // row by row
    char *chars;
    char separator;
    struct number_style style;
};

// Free the table whatever the result.
bool table_read(struct table *table, const char *bytes, size_t size);
void table_free(struct table *table);

// The row's cells, in the format's order.
const struct table_cell *table_row(const struct table *table, int row);

// Returns false. Line 0 stands for the whole file.
bool table_refuse(const struct table *table, int line, const char *format, ...) PRINTF_LIKE(3);

// True if `cause` is NULL. Otherwise it gives "COLUMN 'text' cause", or "COLUMN is empty".
bool table_check(const struct table *table, const struct table_cell *cell, const char *cause);

// Empty, or it says in words that it sets nothing.
bool table_is_blank(const char *text);

// A text file's bytes as UTF-8 that the caller frees, or NULL if they are not text. Every line ends
// in \n alone, every kind of space is a plain one, and invisible characters are gone.
char *encoding_to_utf8(const char *bytes, size_t size);
