#include "report/escape.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"

// What stands for each ASCII character, or NULL if it stands for itself.
typedef const char *const escapes[128];
static escapes MARKUP = {['&'] = "&amp;",  ['<'] = "&lt;",  ['>'] = "&gt;",  ['"'] = "&quot;",
                         ['\''] = "&#39;", ['\t'] = "&#9;", ['\n'] = "&#10;"};
static escapes JSON = {['"'] = "\\\"", ['\\'] = "\\\\", ['\t'] = "\\t", ['\n'] = "\\n"};
static escapes LABEL = {['"'] = "\\\"", ['\\'] = "\\\\", ['\n'] = "\\n"};
static escapes CSV = {['"'] = "\"\""};

static bool is_harmless(uint32_t code)
{
    bool is_control = (code < ' ' && code != '\t' && code != '\n') || (code >= 0x7f && code < 0xa0);
    bool turns_text_round =
        (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool is_not_xml = (code >= 0xd800 && code <= 0xdfff) || code == 0xfffe || code == 0xffff;
    return !is_control && !turns_text_round && !is_not_xml && code <= 0x10ffff;
}

// Gives the length of the character at `chars`, and says whether it may stay.
static bool read_character(const char *chars, int *length)
{
    static const uint32_t LEAST_CODE[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)chars;
    *length = 1;
    if (bytes[0] < 0x80)
        return is_harmless(bytes[0]);
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return false;
    int needed = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t code = bytes[0] & (0x7fU >> needed);
    for (; *length < needed; ++*length) {
        if ((bytes[*length] & 0xc0) != 0x80)
            return false;
        code = code << 6 | (bytes[*length] & 0x3fU);
    }
    return code >= LEAST_CODE[needed] && is_harmless(code);
}

static void add_escaped(struct text *text, escapes table, const char *chars)
{
    const char *start = chars, *plain = chars;
    for (int length; *chars; chars += length) {
        const char *substitute = !read_character(chars, &length) ? REPLACEMENT
                                 : length == 1                   ? table[(unsigned char)*chars]
                                                                 : NULL;
        if (substitute) {
            text_add(text, "%.*s%s", (int)(chars - plain), plain, substitute);
            plain = chars + length;
        }
    }
    text_add(text, "%s", plain);
    // Perfetto takes the quote after a backslash for an escaped one, and refuses the whole file.
    if (table == JSON && chars > start && chars[-1] == '\\')
        text_add(text, " ");
}

// Adds the conversion that follows a percent sign, and returns what comes after it.
static const char *add_conversion(struct text *text, escapes table, const char *spec,
                                  va_list *arguments)
{
    if (strncmp(spec, PRId64, strlen(PRId64)) == 0) {
        text_add(text, "%" PRId64, va_arg(*arguments, int64_t));
        return spec + strlen(PRId64);
    }
    if (*spec == '.') {
        char *letter;
        int precision = (int)strtol(spec + 1, &letter, 10);
        text_add(text, *letter == 'f' ? "%.*f" : "%.*g", precision, va_arg(*arguments, double));
        return letter + 1;
    }
    if (*spec == 's')
        add_escaped(text, table, va_arg(*arguments, const char *));
    else if (*spec == 'd')
        text_add(text, "%d", va_arg(*arguments, int));
    else if (*spec == '%')
        text_add(text, "%%");
    else
        abort(); // a bug in the caller
    return spec + 1;
}

static void add_formatted(struct text *text, escapes table, const char *format, va_list *arguments)
{
    while (*format) {
        int length = (int)strcspn(format, "%");
        text_add(text, "%.*s", length, format);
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
DEFINE_ADD(json_add, JSON)
DEFINE_ADD(labels_add, LABEL)

static bool starts_formula(const char *chars)
{
    // Some spreadsheets also take the full-width forms of the four signs.
    static const char *const SIGNS[] = {"=",      "+",      "-",      "@", "\uff1d",
                                        "\uff0b", "\uff0d", "\uff20", NULL};
    chars += strspn(chars, " \"");
    for (const char *const *sign = SIGNS; *sign; sign++)
        if (strncmp(chars, *sign, strlen(*sign)) == 0)
            return true;
    return false;
}

void csv_add_field(struct text *text, const char *chars)
{
    // A spreadsheet that splits at semicolons or tabs begins a cell there, whatever the quotes say.
    static const char OTHER_SEPARATORS[] = ";\t\n";
    struct text guarded = {0};
    for (const char *piece = chars; *piece;) {
        int length = (int)strcspn(piece, OTHER_SEPARATORS);
        bool is_guarded = starts_formula(piece) || (piece == chars && length == 0);
        length += piece[length] != '\0';
        text_add(&guarded, "%s%.*s", is_guarded ? "'" : "", length, piece);
        piece += length;
    }
    const char *quote = strpbrk(chars, ",\"") || strpbrk(chars, OTHER_SEPARATORS) ? "\"" : "";
    text_add(text, "%s", quote);
    add_escaped(text, CSV, text_chars(&guarded));
    text_add(text, "%s", quote);
    text_free(&guarded);
}

bool text_flush(struct text *text, FILE *out)
{
    bool written = fputs(text_chars(text), out) != EOF;
    text_free(text);
    return written;
}
