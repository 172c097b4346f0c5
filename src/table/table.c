#include "table/table.h"

#include "base/alloc.h"
#include "base/names.h"
#include "table/row.h"

#include <ctype.h>

enum { QUOTED_BYTES = 60 };

struct reader {
    struct row_cursor cursor;
    struct row row;
    struct table_cell cells[TABLE_MAX_COLUMNS]; // the row's, in the format's order
    char *kept;                                 // the free part of the table's characters
    size_t cell_count;
    struct {
        int texts, figures;
    } columns[ROW_MAX_BYTES + 1]; // what the cells of each of the file's hold
};

bool table_refuse(const struct table *table, int line, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    text_put_list(cause, sizeof cause, format, arguments);
    va_end(arguments);
    text_add(table->problem, "%s%s%.0d: %s", table->file, line ? ":" : "", line, cause);
    text_make_printable(table->problem->chars);
    return false;
}

static bool refuse_text(const struct table *table, int line, const char *what, const char *text,
                        const char *cause)
{
    if (!*text)
        return table_refuse(table, line, "%s is empty", what);
    int length = text_length_within(text, QUOTED_BYTES);
    return table_refuse(table, line, "%s '%.*s%s' %s", what, length, text,
                        text[length] ? "..." : "", cause);
}

bool table_check(const struct table *table, const struct table_cell *cell, const char *cause)
{
    const char *name = table->format->columns[cell->column].name;
    return !cause || refuse_text(table, cell->line, name, cell->text, cause);
}

bool table_is_blank(const char *text)
{
    static const char *const blanks[] = {"",   "-",   "\u2013", "\u2014", "*",    "n/a",
                                         "na", "any", "all",    "none",   "null", NULL};
    return name_is_among(blanks, text);
}

static int find_heading(const struct row *row, const char *name)
{
    for (int at = 0; at < row->field_count; at++)
        if (heading_is(row->fields[at].text, name))
            return at;
    return NONE;
}

// Lists the required columns that the row lacks, and returns how many it has.
static int count_required(const struct table_format *format, const struct row *row,
                          struct text *missing)
{
    int found = 0;
    for (int i = 0; i < format->column_count; i++) {
        const struct table_column *column = &format->columns[i];
        if (column->required && find_heading(row, column->name) == NONE)
            text_add_item(missing, ", ", "%s", column->name);
        else
            found += column->required;
    }
    return found;
}

// Tries every separator on each line, since a title says nothing of the one that the table uses.
static bool find_header(struct table *table, struct reader *reader)
{
    int most = -1;
    char lacking[128] = "";
    for (; *reader->cursor.at && reader->cursor.line <= TABLE_MAX_TITLE_LINES;
         row_skip_line(&reader->cursor)) {
        for (const char *separator = ",;\t|"; *separator; separator++) {
            struct row_cursor after = reader->cursor;
            if (row_split(&reader->row, &after, *separator))
                reader->row.field_count = 0;
            struct text missing = {0};
            int found = count_required(table->format, &reader->row, &missing);
            if (found > most) {
                most = found;
                PUT(lacking, "%s", text_chars(&missing));
                table->header_line = reader->cursor.line;
                table->separator = *separator;
            }
            text_free(&missing);
            if (!*lacking) {
                reader->cursor = after;
                return true;
            }
        }
    }
    if (most > 0)
        return table_refuse(table, table->header_line, "the header has no column '%s'", lacking);
    return table_refuse(table, 1,
                        "no header%s names the columns %s, separated by commas, semicolons or tabs",
                        *reader->cursor.at ? " in the first 200 lines" : "", lacking);
}

static const char *keep_text(struct reader *reader, const char *text)
{
    const char *kept = *text ? reader->kept : "";
    if (*text)
        reader->kept = stpcpy(reader->kept, text) + 1;
    return kept;
}

static bool check_heading(const struct table *table, int position, bool holds_figures)
{
    const struct table_format *format = table->format;
    const char *heading = table->headings[position];
    if (!*heading)
        return true;
    bool is_known = false;
    for (int i = 0; i < format->column_count; i++) {
        const struct table_column *column = &format->columns[i];
        is_known |= table->positions[i] == position;
        if (table->positions[i] != position && heading_is(heading, column->name))
            return table_refuse(table, table->header_line, "the header has two columns '%s'",
                                column->name);
        if (table->positions[i] == NONE && column->lookalikes &&
            heading_matches(heading, column->lookalikes))
            return table_refuse(table, table->header_line,
                                "the column '%.*s' is not known; is '%s' meant? If not, rename it",
                                text_length_within(heading, QUOTED_BYTES), heading, column->name);
    }
    const char *cause =
        format->check_heading ? format->check_heading(heading, is_known, holds_figures) : NULL;
    return !cause || refuse_text(table, table->header_line, "the column", heading, cause);
}

// Splits the row at the cursor, and picks out its cells. Returns NULL, or what is wrong.
static const char *take_row(const struct table *table, struct reader *reader,
                            struct row_cursor *cursor)
{
    const struct row *row = &reader->row;
    const char *cause = row_split(&reader->row, cursor, table->separator);
    for (int i = 0; !cause && i < table->format->column_count; i++) {
        int at = table->positions[i], width = row->field_count;
        bool is_there = at != NONE && at < width;
        struct row_field field = is_there ? row->fields[at] : (struct row_field){""};
        int line = *field.text ? field.line : row->fields[0].line;
        bool next_is_digits = is_there && at + 1 < width && row->fields[at + 1].is_digits;
        reader->cells[i] =
            (struct table_cell){field.text, line, i, width, field.is_digits, next_is_digits};
    }
    return cause;
}

static bool is_row_at(const struct table *table, struct reader *reader, struct row_cursor cursor)
{
    const struct table_format *format = table->format;
    return format->is_row && !take_row(table, reader, &cursor) &&
           format->is_row(reader->cells, format->context);
}

static bool read_header(struct table *table, struct reader *reader)
{
    struct row_cursor title = reader->cursor;
    if (!find_header(table, reader))
        return false;
    table->header_width = reader->row.field_count;
    // Spreadsheets separate with semicolons where the comma is the decimal mark.
    table->style.usual_mark = table->separator == ';' ? ',' : '.';
    for (int i = 0; i < table->format->column_count; i++)
        table->positions[i] = find_heading(&reader->row, table->format->columns[i].name);
    table->headings = NEW_ARRAY(const char *, table->header_width);
    for (int at = 0; at < table->header_width; at++) {
        table->headings[at] = keep_text(reader, reader->row.fields[at].text);
        if (!check_heading(table, at, false))
            return false;
    }
    // As in a sheet that was sorted with its header.
    for (; title.line < table->header_line; row_skip_line(&title))
        if (title.at[strspn(title.at, " ")] != '#' && is_row_at(table, reader, title))
            return table_refuse(table, title.line,
                                "a row stands above the header, which is on line %d; move it "
                                "below, or start it with # if it is a title",
                                table->header_line);
    return true;
}

// The row of dashes under a Markdown table's header.
static bool is_rule(const struct row *row)
{
    bool has_dash = false;
    for (int at = 0; at < row->field_count; at++) {
        const char *text = row->fields[at].text;
        if (text[strspn(text, "-:+")])
            return false;
        has_dash |= strchr(text, '-') != NULL;
    }
    return has_dash;
}

// A row with text in extra columns alone is a note, and files that were joined end to end repeat
// their header. But a row that was typed with another separator is kept, for the caller to refuse.
static bool has_content(const struct table *table, const struct reader *reader, const char *line)
{
    bool has_text = false, is_header = true;
    for (int i = 0; i < table->format->column_count; i++) {
        const char *text = reader->cells[i].text, *name = table->format->columns[i].name;
        has_text |= *text != '\0';
        is_header = is_header && (table->positions[i] == NONE || heading_is(text, name));
    }
    if (has_text || reader->row.field_count > 1)
        return has_text && !is_header;
    line += strspn(line, " \t");
    line += strcspn(line, "\t\n");
    bool has_inner_tab = *line == '\t' && !strchr("\n", line[strspn(line, " \t")]);
    return has_inner_tab || strpbrk(reader->row.fields[0].text, ",;|");
}

// "#N/A" and "#REF!" are a spreadsheet's errors, and "#1" can be the value of an extra column.
static bool is_comment(const char *line)
{
    if (*line != '#')
        return *line == '\n' || strncmp(line, "```", 3) == 0; // pasted from Markdown
    char after = line[1 + strspn(line + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0")];
    return after != '!' && after != '?' && strncmp(line, "#N/A", 4) != 0 &&
           !isdigit((unsigned char)line[1]);
}

// In a column of free text, "#PO-4411" may be a cell. In a required one it has put the row aside.
static bool skip_comment(const struct table *table, struct reader *reader, const char *line)
{
    bool is_plain = *line != '#' || line[1] == ' ';
    for (int i = 0; i < table->format->column_count; i++)
        is_plain |= table->format->columns[i].required && table->positions[i] == 0;
    if (!is_plain && is_row_at(table, reader, reader->cursor))
        return table_refuse(table, reader->cursor.line,
                            "this could be a row or a comment; put quotes around its first cell, "
                            "or a space after the #");
    row_skip_line(&reader->cursor);
    return true;
}

static bool keep_row(struct table *table, struct reader *reader, int line)
{
    const struct row *row = &reader->row;
    for (int at = table->header_width; at < row->field_count; at++)
        if (*row->fields[at].text)
            return table_refuse(table, line,
                                "the row has more cells than the header's %d; put quotes around a "
                                "value that holds the separator",
                                table->header_width);
    if (table->row_count == table->format->max_rows)
        return table_refuse(table, line, "more rows than the limit of %d", table->format->max_rows);
    if (table->row_count++ == 0 || row->field_count < table->narrowest_row)
        table->narrowest_row = row->field_count;
    for (int i = 0; i < table->format->column_count; i++) {
        struct table_cell *cell = APPEND(table->cells, reader->cell_count);
        *cell = reader->cells[i];
        cell->text = keep_text(reader, cell->text);
        if (table->format->columns[i].numeric)
            number_note_style(&table->style, cell->text);
    }
    for (int at = 0; table->format->check_heading && at < row->field_count; at++) {
        reader->columns[at].texts += !table_is_blank(row->fields[at].text);
        reader->columns[at].figures += number_is_figure(row->fields[at].text);
    }
    return true;
}

static bool read_line(struct table *table, struct reader *reader)
{
    struct row_cursor start = reader->cursor;
    start.at += strspn(start.at, " ");
    if (is_comment(start.at))
        return skip_comment(table, reader, start.at);
    const char *cause = take_row(table, reader, &reader->cursor);
    if (cause)
        return table_refuse(table, start.line, "%s", cause);
    return is_rule(&reader->row) || !has_content(table, reader, start.at) ||
           keep_row(table, reader, start.line);
}

bool table_read(struct table *table, const char *bytes, size_t size)
{
    if (size > TABLE_MAX_BYTES)
        return table_refuse(table, 0, "is larger than the limit of %s",
                            label_bytes(TABLE_MAX_BYTES).chars);
    if (size >= 4 && (memcmp(bytes, "PK\3\4", 4) == 0 || memcmp(bytes, "\xd0\xcf\x11\xe0", 4) == 0))
        return table_refuse(table, 0, "is a workbook or an archive; save the sheet as CSV");
    char *text = encoding_to_utf8(bytes, size);
    if (!text)
        return table_refuse(table, 0, "is not text, or is cut short; save it as CSV in UTF-8");

    struct reader *reader = NEW_ARRAY(struct reader, 1);
    reader->cursor = (struct row_cursor){text, 1};
    reader->kept = table->chars = NEW_ARRAY(char, strlen(text) + 1);
    bool ok = *text ? read_header(table, reader) : table_refuse(table, 0, "is empty");
    while (ok && *reader->cursor.at)
        ok = read_line(table, reader);
    for (int at = 0; ok && at < table->header_width; at++)
        if (reader->columns[at].figures > 0 &&
            2 * reader->columns[at].figures >= reader->columns[at].texts)
            ok = check_heading(table, at, true);
    free(reader);
    free(text);
    return ok && (table->row_count > 0 ||
                  table_refuse(table, table->header_line, "no rows follow the header"));
}

void table_free(struct table *table)
{
    free((void *)table->headings);
    free(table->cells);
    free(table->chars);
    *table = (struct table){0};
}

const struct table_cell *table_row(const struct table *table, int row)
{
    return &table->cells[(size_t)row * (size_t)table->format->column_count];
}
