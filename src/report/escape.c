#include "report/escape.h"

#include "base/alloc.h"
#include "base/decimal.h"
#include "base/names.h"

#include <math.h>

// What stands for each byte, or NULL if it stands for itself.
typedef const char *const escapes[256];
static escapes MARKUP = {['&'] = "&amp;",  ['<'] = "&lt;",  ['>'] = "&gt;",  ['"'] = "&quot;",
                         ['\''] = "&#39;", ['\t'] = "&#9;", ['\n'] = "&#10;"};
static escapes LABEL = {['"'] = "\\\"", ['\\'] = "\\\\", ['\n'] = "\\n"};
static escapes CSV = {['"'] = "\"\""};

char *escape_printable(const char *chars)
{
    char *copy = alloc_string(chars);
    text_make_printable(copy);
    for (size_t at = 0; chars[at]; at++) {
        if (chars[at] == '\t' || chars[at] == '\n')
            copy[at] = chars[at];
        // These are valid UTF-8, but XML refuses them.
        if (strncmp(copy + at, "\ufffe", 3) == 0 || strncmp(copy + at, "\uffff", 3) == 0)
            memset(copy + at, '?', 3);
    }
    return copy;
}

static bool starts_formula(const char *chars)
{
    // Some spreadsheets also take the full-width forms of the four signs.
    static const char *const SIGNS[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    chars += strspn(chars, " \"");
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strncmp(chars, SIGNS[i], strlen(SIGNS[i])) == 0)
            return true;
    return false;
}

// A spreadsheet that splits at semicolons or tabs begins a cell there, whatever the quotes say.
static bool needs_apostrophe(const char *field, const char *at)
{
    static const char SEPARATORS[] = ";\t\n";
    return at == field ? starts_formula(at) || strchr(SEPARATORS, *at)
                       : strchr(SEPARATORS, at[-1]) && starts_formula(at);
}

// Most words and names need nothing in any format.
static bool is_plain(const char *chars)
{
    for (const char *at = chars; *at; at++)
        if (!(*at >= 'a' && *at <= 'z') && !(*at >= 'A' && *at <= 'Z') &&
            !(*at >= '.' && *at <= ':') && (at == chars || !strchr("-_ ", *at)))
            return false;
    return true;
}

static void add_escaped(struct text *text, escapes table, const char *raw)
{
    if (is_plain(raw)) {
        text_add_bytes(text, raw, strlen(raw));
        return;
    }
    char *chars = escape_printable(raw);
    const char *plain = chars, *quote = table == CSV && strpbrk(chars, ",\";\t\n") ? "\"" : "";
    text_add(text, "%s", quote);
    for (const char *at = chars; *at; at++) {
        const char *substitute = table[(unsigned char)*at];
        bool is_guarded = table == CSV && needs_apostrophe(chars, at);
        if (substitute || is_guarded) {
            text_add(text, "%.*s%s%s", (int)(at - plain), plain, is_guarded ? "'" : "",
                     substitute ? substitute : "");
            plain = substitute ? at + 1 : at;
        }
    }
    text_add(text, "%s%s", plain, quote);
    free(chars);
}

// Adds the conversion that follows a percent sign, and returns what comes after it.
static const char *add_conversion(struct text *text, escapes table, const char *spec,
                                  va_list *arguments)
{
    bool is_wide = strncmp(spec, PRId64, strlen(PRId64)) == 0;
    if (is_wide || *spec == 'd') {
        int64_t value = is_wide ? va_arg(*arguments, int64_t) : va_arg(*arguments, int);
        if (table != CSV || value != NONE)
            decimal_add_integer(text, value);
        return spec + (is_wide ? strlen(PRId64) : 1);
    }
    if (*spec == '.') {
        char *letter;
        int precision = (int)strtol(spec + 1, &letter, 10);
        double value = va_arg(*arguments, double);
        if ((table != CSV || isfinite(value)) &&
            (*letter == 'f' || !decimal_add_real(text, value, precision)))
            text_add(text, *letter == 'f' ? "%.*f" : "%.*g", precision, value);
        return letter + 1;
    }
    if (*spec == 's')
        add_escaped(text, table, va_arg(*arguments, const char *));
    else if (*spec == '%')
        text_add(text, "%%");
    else
        abort(); // a bug in the caller
    return spec + 1;
}

static void add_formatted(struct text *text, escapes table, const char *format, va_list *arguments)
{
    while (*format) {
        size_t length = strcspn(format, "%");
        text_add_bytes(text, format, length);
        format += length;
        if (*format)
            format = add_conversion(text, table, format + 1, arguments);
    }
}

#define DEFINE_ADD(name, table)                           \
    void name(struct text *text, const char *format, ...) \
    {                                                     \
        va_list arguments;                                \
        va_start(arguments, format);                      \
        add_formatted(text, table, format, &arguments);   \
        va_end(arguments);                                \
    }
DEFINE_ADD(markup_add, MARKUP)
DEFINE_ADD(labels_add, LABEL)
DEFINE_ADD(csv_add, CSV)
