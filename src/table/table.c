#include "table/table.h"

#include "base/alloc.h"
#include "base/names.h"
#include "table/encoding.h"
#include "table/heading.h"
#include "table/numeral.h"
#include "table/row.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { QUOTED_BYTES = 60 };

struct reader {
    struct table *table;
    struct text *problem;
    struct row_cursor cursor;
    struct row row;
    int header_width;
    char *kept; // the free part of the table's characters
    size_t cell_count;
};

bool table_refuse_line(const struct table *table, int line, struct text *problem,
                       const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    text_put_list(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (line > 0)
        text_add(problem, "%s:%d: %s", table->file, line, cause);
    else
        text_add(problem, "%s: %s", table->file, cause);
    text_make_printable(problem->chars);
    return false;
}

int table_text_within(const char *text, int bytes)
{
    int length = (int)strnlen(text, (size_t)bytes);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

bool table_refuse_cell(const struct table *table, const struct table_cell *cell,
                       struct text *problem, const char *cause)
{
    const char *name = table->format->columns[cell->column].name;
    if (!*cell->text)
        return table_refuse_line(table, cell->line, problem, "%s is empty", name);
    int length = table_text_within(cell->text, QUOTED_BYTES);
    return table_refuse_line(table, cell->line, problem, "%s '%.*s%s' %s", name, length, cell->text,
                             cell->text[length] ? "..." : "", cause);
}

static int find_heading(const struct row *row, const char *name, int from)
{
    for (int at = from; at < row->field_count; at++)
        if (heading_is(row->fields[at].text, name))
            return at;
    return NONE;
}

// How many required columns the row names. `missing` gets one that it lacks, or NULL.
static int count_required(const struct table_format *format, const struct row *row,
                          const char **missing)
{
    int found = 0;
    *missing = NULL;
    for (int i = format->column_count; i-- > 0;) {
        if (!format->columns[i].required)
            continue;
        if (find_heading(row, format->columns[i].name, 0) == NONE)
            *missing = format->columns[i].name;
        else
            found++;
    }
    return found;
}

static bool refuse_headless(const struct reader *reader)
{
    const struct table_format *format = reader->table->format;
    struct text names = {0};
    for (int i = 0; i < format->column_count; i++)
        if (format->columns[i].required)
            text_add(&names, "%s%s", names.length ? ", " : "", format->columns[i].name);
    table_refuse_line(reader->table, 1, reader->problem,
                      "no header%s names the columns %s, separated by commas, semicolons or tabs",
                      *reader->cursor.at ? " in the first 200 lines" : "", text_chars(&names));
    text_free(&names);
    return false;
}

// Tries every separator on each line, since a title says nothing of the one that the table uses.
static bool find_header(struct reader *reader)
{
    struct table *table = reader->table;
    int most = 0;
    const char *lacking = NULL;
    for (; *reader->cursor.at && reader->cursor.line <= TABLE_MAX_TITLE_LINES;
         row_skip_line(&reader->cursor)) {
        for (const char *separator = ",;\t|"; *separator; separator++) {
            struct row_cursor after = reader->cursor;
            if (row_split(&reader->row, &after, *separator))
                continue;
            const char *missing = NULL;
            int found = count_required(table->format, &reader->row, &missing);
            if (found <= most)
                continue;
            most = found;
            lacking = missing;
            table->header_line = reader->cursor.line;
            table->separator = *separator;
            if (!missing) {
                reader->cursor = after;
                return true;
            }
        }
    }
    if (!lacking)
        return refuse_headless(reader);
    return table_refuse_line(table, table->header_line, reader->problem,
                             "the header has no column '%s'", lacking);
}

static bool place_column(const struct reader *reader, int index)
{
    const struct table *table = reader->table;
    const struct table_column *column = &table->format->columns[index];
    const struct row *header = &reader->row;
    int position = find_heading(header, column->name, 0);
    table->positions[index] = position;
    if (position != NONE && find_heading(header, column->name, position + 1) != NONE)
        return table_refuse_line(table, table->header_line, reader->problem,
                                 "the header has two columns '%s'", column->name);
    if (position != NONE && table_speaks_of_bits(header->fields[position].text))
        return table_refuse_line(table, table->header_line, reader->problem,
                                 "the column '%s' is in gigabytes, GB/s, and not in Gb/s",
                                 column->name);
    for (int at = 0; position == NONE && column->lookalikes && at < header->field_count; at++) {
        const char *heading = header->fields[at].text;
        if (heading_matches(heading, column->lookalikes))
            return table_refuse_line(table, table->header_line, reader->problem,
                                     "the column '%.*s' is not known; is '%s' meant? If not, "
                                     "rename it",
                                     table_text_within(heading, QUOTED_BYTES), heading,
                                     column->name);
    }
    return true;
}

static const char *field_text(const struct row *row, int position)
{
    return position != NONE && position < row->field_count ? row->fields[position].text : "";
}

static bool is_row_at(struct reader *reader, struct row_cursor cursor)
{
    const struct table *table = reader->table;
    const struct table_format *format = table->format;
    if (!format->is_row || row_split(&reader->row, &cursor, table->separator))
        return false;
    const char *cells[TABLE_MAX_COLUMNS];
    for (int i = 0; i < format->column_count; i++)
        cells[i] = field_text(&reader->row, table->positions[i]);
    return format->is_row(cells, format->context);
}

// As in a sheet that was sorted with its header.
static bool check_title(struct reader *reader, struct row_cursor title)
{
    for (; title.line < reader->table->header_line; row_skip_line(&title))
        if (title.at[strspn(title.at, " ")] != '#' && is_row_at(reader, title))
            return table_refuse_line(reader->table, title.line, reader->problem,
                                     "a row stands above the header, which is on line %d",
                                     reader->table->header_line);
    return true;
}

static bool read_header(struct reader *reader)
{
    struct row_cursor start = reader->cursor;
    if (!find_header(reader))
        return false;
    reader->header_width = reader->row.field_count;
    for (int i = 0; i < reader->table->format->column_count; i++)
        if (!place_column(reader, i))
            return false;
    return check_title(reader, start);
}

// Files that were joined end to end have their header more than once.
static bool repeats_header(const struct table *table, const struct row *row)
{
    for (int i = 0; i < table->format->column_count; i++)
        if (table_has_column(table, i) &&
            !heading_is(field_text(row, table->positions[i]), table->format->columns[i].name))
            return false;
    return true;
}

// A row with text in extra columns alone is a note. But one that was typed with another separator
// is kept, so that the caller refuses it.
static bool has_content(const struct reader *reader, const char *line)
{
    const struct table *table = reader->table;
    const struct row *row = &reader->row;
    for (int i = 0; i < table->format->column_count; i++)
        if (*field_text(row, table->positions[i]))
            return !repeats_header(table, row);
    line += strspn(line, " \t");
    line += strcspn(line, "\t\n");
    bool has_inner_tab = *line == '\t' && !strchr("\n", line[strspn(line, " \t")]);
    return row->field_count == 1 && (has_inner_tab || strpbrk(row->fields[0].text, ",;|"));
}

// "#N/A" and "#REF!" are a spreadsheet's errors, and "#1" can be the value of an extra column.
static bool at_comment(const struct reader *reader)
{
    const char *at = reader->cursor.at + strspn(reader->cursor.at, " ");
    if (*at != '#')
        return strncmp(at, "```", 3) == 0; // pasted from Markdown
    size_t capitals = strspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    char after = at[1 + capitals];
    return after != '!' && after != '?' && strncmp(at, "#N/A", 4) != 0 &&
           !isdigit((unsigned char)at[1]);
}

// In a column of free text, "#PO-4411" may be a cell. In a required one it has put the row aside.
static bool skip_comment(struct reader *reader)
{
    const struct table *table = reader->table;
    const char *at = reader->cursor.at + strspn(reader->cursor.at, " ");
    bool is_plain = *at != '#' || at[1] == ' ';
    for (int i = 0; i < table->format->column_count; i++)
        is_plain |= table->format->columns[i].required && table->positions[i] == 0;
    if (!is_plain && is_row_at(reader, reader->cursor))
        return table_refuse_line(table, reader->cursor.line, reader->problem,
                                 "this could be a row or a comment; put quotes around its first "
                                 "cell, or a space after the #");
    row_skip_line(&reader->cursor);
    return true;
}

// An unquoted 0,5 in a row that leaves out its last cells would be a limit of 0, which all runs
// meet.
static bool may_be_split_fraction(const struct reader *reader, int column)
{
    const struct table *table = reader->table;
    int position = table->positions[column];
    if (table->separator != ',' || !table->format->columns[column].numeric ||
        strcmp(field_text(&reader->row, position), "0") != 0)
        return false;
    for (int i = 0; i < table->format->column_count; i++)
        if (table->positions[i] == position + 1 && table->format->columns[i].numeric)
            return false;
    const char *next = field_text(&reader->row, position + 1);
    return *next && !next[strspn(next, "0123456789")];
}

static void note_decimal_mark(struct table *table, const char *text)
{
    struct numeral numeral;
    if (!numeral_read(text, &numeral) || numeral.may_group)
        return;
    table->point.before_decimals |= numeral.mark == '.';
    table->comma.before_decimals |= numeral.mark == ',';
    table->point.between_thousands |= numeral.group_mark == '.';
    table->comma.between_thousands |= numeral.group_mark == ',';
}

static bool keep_row(struct reader *reader)
{
    struct table *table = reader->table;
    const struct row *row = &reader->row;
    int line = row->fields[0].line;
    for (int at = reader->header_width; at < row->field_count; at++)
        if (*row->fields[at].text)
            return table_refuse_line(table, line, reader->problem,
                                     "the row has more cells than the header's %d; put quotes "
                                     "around a value that holds the separator",
                                     reader->header_width);
    if (table->row_count == table->format->max_rows)
        return table_refuse_line(table, line, reader->problem, "more rows than the limit of %d",
                                 table->format->max_rows);
    table->row_count++;
    for (int i = 0; i < table->format->column_count; i++) {
        const char *text = field_text(row, table->positions[i]);
        struct table_cell cell = {"", line, i};
        if (*text) {
            cell = (struct table_cell){reader->kept, row->fields[table->positions[i]].line, i};
            reader->kept = stpcpy(reader->kept, text) + 1;
        }
        *APPEND(table->cells, reader->cell_count) = cell;
        if (may_be_split_fraction(reader, i))
            return table_refuse_cell(table, &cell, reader->problem,
                                     "and the next cell may be one number; write a decimal point");
        if (table->format->columns[i].numeric)
            note_decimal_mark(table, text);
    }
    return true;
}

static bool read_rows(struct reader *reader)
{
    struct table *table = reader->table;
    while (*reader->cursor.at) {
        if (*reader->cursor.at == '\n' || at_comment(reader)) {
            if (!skip_comment(reader))
                return false;
            continue;
        }
        const char *line = reader->cursor.at;
        const char *cause = row_split(&reader->row, &reader->cursor, table->separator);
        if (cause)
            return table_refuse_line(table, reader->cursor.line, reader->problem, "%s", cause);
        if (has_content(reader, line) && !keep_row(reader))
            return false;
    }
    return table->row_count > 0 || table_refuse_line(table, table->header_line, reader->problem,
                                                     "no rows follow the header");
}

bool table_read(struct table *table, const struct table_format *format, const char *file,
                const char *bytes, size_t size, struct text *problem)
{
    *table = (struct table){.file = file, .format = format};
    if (size > TABLE_MAX_BYTES)
        return table_refuse_line(table, 0, problem, "is larger than the limit of %s",
                                 label_bytes(TABLE_MAX_BYTES).chars);
    if (size == 0)
        return table_refuse_line(table, 0, problem, "is empty");
    const char *why = NULL;
    char *text = encoding_to_utf8(bytes, size, &why);
    if (!text)
        return table_refuse_line(table, 0, problem, "%s", why);

    table->positions = NEW_ARRAY(int, format->column_count);
    table->chars = NEW_ARRAY(char, strlen(text) + 1);
    struct reader reader = {table, problem, {text, 1}, .kept = table->chars};
    bool read = read_header(&reader) && read_rows(&reader);
    row_free(&reader.row);
    free(text);
    return read;
}

void table_free(struct table *table)
{
    free(table->positions);
    free(table->cells);
    free(table->chars);
    *table = (struct table){0};
}

bool table_has_column(const struct table *table, int column)
{
    return table->positions[column] != NONE;
}

const struct table_cell *table_cell(const struct table *table, int row, int column)
{
    return &table->cells[(size_t)row * (size_t)table->format->column_count + (size_t)column];
}
