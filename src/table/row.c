#include "table/row.h"

#include "base/alloc.h"
#include "table/table.h"

#include <stdlib.h>
#include <string.h>

static const char TOO_LONG[] = "the row is longer than the limit of 64 KiB";
static const char UNCLOSED[] = "a quote is opened and not closed";

struct splitter {
    struct row_cursor cursor;
    const char *end; // of the text that the row may take up
    char separator;
    char *out;
};

static bool ends_field(const struct splitter *splitter, char next)
{
    return next == splitter->separator || next == '\n' || next == '\0';
}

static const char *skip_padding(const struct splitter *splitter, const char *at)
{
    while (at < splitter->end && (*at == ' ' || *at == '\t') && *at != splitter->separator)
        at++;
    return at;
}

static const char *copy_plain(struct splitter *splitter)
{
    for (; !ends_field(splitter, *splitter->cursor.at); splitter->cursor.at++) {
        if (splitter->cursor.at >= splitter->end)
            return TOO_LONG;
        *splitter->out++ = *splitter->cursor.at;
    }
    return NULL;
}

// Two lone quotes on different lines, which would swallow the rows between them.
static bool are_ditto_marks(const struct splitter *splitter, const char *open, const char *close)
{
    return ends_field(splitter, open[1]) && ends_field(splitter, close[-1]) &&
           (open[1] != '\n' || close[-1] != '\n');
}

static const char *copy_quoted(struct splitter *splitter)
{
    char *out = splitter->out;
    const char *at = splitter->cursor.at + 1;
    int lines = 0;
    for (; *at != '"' || at[1] == '"'; at++) {
        if (*at == '\0' || at >= splitter->end)
            return UNCLOSED;
        at += *at == '"';
        lines += *at == '\n';
        *out++ = *at;
    }
    if (lines > 0 && are_ditto_marks(splitter, splitter->cursor.at, at))
        return "a quote stands alone; write the cell out in place of a ditto mark";
    at = skip_padding(splitter, at + 1);
    // Text that merely starts with a quote is kept whole, unless it would swallow other rows.
    if (!ends_field(splitter, *at))
        return lines ? UNCLOSED : copy_plain(splitter);
    splitter->cursor = (struct row_cursor){at, splitter->cursor.line + lines};
    splitter->out = out;
    return NULL;
}

static char *trim(char *text)
{
    text_make_printable(text);
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

const char *row_split(struct row *row, struct row_cursor *cursor, char separator)
{
    if (!row->chars) {
        row->chars = NEW_ARRAY(char, TABLE_MAX_ROW_BYTES + 2);
        row->fields = NEW_ARRAY(struct row_field, TABLE_MAX_ROW_BYTES + 1);
    }
    struct splitter splitter = {*cursor, cursor->at + TABLE_MAX_ROW_BYTES, separator, row->chars};
    for (row->field_count = 0;; splitter.cursor.at++) {
        if (splitter.cursor.at > splitter.end)
            return TOO_LONG;
        struct row_field field = {splitter.out, splitter.cursor.line};
        splitter.cursor.at = skip_padding(&splitter, splitter.cursor.at);
        const char *cause =
            *splitter.cursor.at == '"' ? copy_quoted(&splitter) : copy_plain(&splitter);
        if (cause)
            return cause;
        *splitter.out++ = '\0';
        field.text = trim(field.text);
        row->fields[row->field_count++] = field;
        if (*splitter.cursor.at != separator)
            break;
    }
    *cursor = splitter.cursor;
    row_skip_line(cursor);
    return NULL;
}

void row_skip_line(struct row_cursor *cursor)
{
    cursor->at += strcspn(cursor->at, "\n");
    cursor->at += *cursor->at == '\n';
    cursor->line++;
}

void row_free(struct row *row)
{
    free(row->fields);
    free(row->chars);
    *row = (struct row){0};
}
