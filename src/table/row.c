#include "table/row.h"

#include "base/text.h"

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
    const char *start = splitter->cursor.at, *at = start;
    for (; at <= splitter->end && !ends_field(splitter, *at); at++) {
        // A list of numbers in brackets, as Python prints a shape, is one value without quotes too.
        const char *closer =
            *at == '[' || *at == '(' ? at + 1 + strspn(at + 1, "0123456789, ") : at;
        at = *closer == ']' || *closer == ')' ? closer : at;
        at += splitter->separator == '|' && at[0] == '\\' && at[1] == '|'; // Markdown's escape
    }
    if (at > splitter->end)
        return TOO_LONG;
    splitter->out = mempcpy(splitter->out, start, (size_t)(at - start));
    splitter->cursor.at = at;
    return NULL;
}

static const char *copy_quoted(struct splitter *splitter)
{
    char *out = splitter->out;
    const char *first = splitter->cursor.at + 1, *at = first;
    int lines = 0;
    for (; *at != '"' || at[1] == '"'; at++) {
        if (*at == '\0' || at >= splitter->end)
            return UNCLOSED;
        at += *at == '"';
        lines += *at == '\n';
        *out++ = *at;
    }
    // Two lone quotes on different lines would swallow the rows between them.
    if (lines > 0 && ends_field(splitter, *first) && ends_field(splitter, at[-1]) &&
        (*first != '\n' || at[-1] != '\n'))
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

// Markdown's `code` and **bold** around a whole cell.
static char *strip_emphasis(char *text)
{
    for (size_t length = strlen(text);
         length > 2 && strchr("`*", *text) && text[length - 1] == *text; length -= 2) {
        text[length - 1] = '\0';
        text++;
    }
    return text;
}

const char *row_split(struct row *row, struct row_cursor *cursor, char separator)
{
    struct splitter splitter = {*cursor, cursor->at + ROW_MAX_BYTES, separator, row->chars};
    for (row->field_count = 0;; splitter.cursor.at++) {
        struct row_field field = {splitter.out, splitter.cursor.line};
        splitter.cursor.at = skip_padding(&splitter, splitter.cursor.at);
        bool is_quoted = *splitter.cursor.at == '"' && splitter.cursor.at < splitter.end;
        const char *cause = is_quoted ? copy_quoted(&splitter) : copy_plain(&splitter);
        if (cause)
            return cause;
        *splitter.out++ = '\0';
        field.text = separator == '|' ? strip_emphasis(trim(field.text)) : trim(field.text);
        field.is_digits =
            !is_quoted && *field.text && !field.text[strspn(field.text, "0123456789")];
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
