#include "base/text.h"

#include "base/alloc.h"

#include <ctype.h>
#include <math.h>
#include <unictype.h>
#include <unistr.h>

void text_add_bytes(struct text *text, const char *bytes, size_t size)
{
    size_t needed = text->length + size + 1;
    if (needed > text->capacity) {
        text->capacity = 2 * needed;
        text->chars = alloc_checked(realloc(text->chars, text->capacity));
    }
    *(char *)mempcpy(text->chars + text->length, bytes, size) = '\0';
    text->length += size;
}

__attribute__((format(printf, 2, 0))) static void add_list(struct text *text, const char *format,
                                                           va_list arguments)
{
    char *piece = NULL;
    int length = vasprintf(&piece, format, arguments);
    text_add_bytes(text, alloc_checked(length < 0 ? NULL : piece), (size_t)length);
    free(piece);
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_list(text, format, arguments);
    va_end(arguments);
}

void text_add_item(struct text *list, const char *separator, const char *format, ...)
{
    if (list->length > 0)
        text_add(list, "%s", separator);
    va_list arguments;
    va_start(arguments, format);
    add_list(list, format, arguments);
    va_end(arguments);
}

void text_add_line(struct text *text, const char *format, ...)
{
    size_t start = text->length;
    va_list arguments;
    va_start(arguments, format);
    add_list(text, format, arguments);
    va_end(arguments);
    text_make_printable(text->chars + start);
    text_add(text, "\n");
}

bool text_complain(struct text *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (why->length == 0)
        add_list(why, format, arguments);
    va_end(arguments);
    return false;
}

const char *text_chars(const struct text *text)
{
    return text->chars ? text->chars : "";
}

void text_free(struct text *text)
{
    free(text->chars);
    *text = (struct text){0};
}

int text_length_within(const char *chars, int bytes)
{
    enum { LONGEST_PART = 3, INCOMPLETE = -2 };
    int length = (int)strnlen(chars, (size_t)bytes);
    ucs4_t unused;
    for (int part = 1; length == bytes && part <= LONGEST_PART && part <= length; part++)
        if (u8_mbtoucr(&unused, (const uint8_t *)chars + length - part, (size_t)part) == INCOMPLETE)
            return length - part;
    return length;
}

void text_put_list(char *buffer, size_t size, const char *format, va_list arguments)
{
    int length = vsnprintf(buffer, size, format, arguments);
    if (length < 0)
        buffer[0] = '\0';
    else if (size > 0 && (size_t)length >= size)
        buffer[text_length_within(buffer, (int)size - 1)] = '\0';
}

void text_put(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_put_list(buffer, size, format, arguments);
    va_end(arguments);
}

bool text_take(const char **at, const char *word)
{
    bool is_there = strncasecmp(*at, word, strlen(word)) == 0;
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static bool is_control(ucs4_t code)
{
    return (code < ' ' || code > '~') && (uc_is_cntrl(code) || uc_is_property_bidi_control(code));
}

// libunistring needs no locale, lock or memory, so this works on any thread of any program.
void text_make_printable(char *chars)
{
    for (int length; *chars; chars += length) {
        ucs4_t code;
        length = u8_strmbtouc(&code, (const uint8_t *)chars);
        if (length < 0 || is_control(code)) {
            char substitute = length == 1 ? ' ' : '?';
            length = abs(length);
            memset(chars, substitute, (size_t)length);
        }
    }
}

// How much of `body` fits in `room`: up to a space, else up to a comma, else all that there is
// room for.
static int line_length(const char *body, int room)
{
    int length = (int)strnlen(body, (size_t)room + 1);
    if (length <= room)
        return length;
    const char *space = memrchr(body, ' ', (size_t)room + 1);
    const char *comma = memrchr(body, ',', (size_t)room);
    if (space && space > body)
        return (int)(space - body);
    if (comma)
        return (int)(comma - body) + 1;
    int whole = text_length_within(body, room);
    return whole > 0 ? whole : room;
}

void text_add_paragraph(struct text *text, const char *lead, int indent, const char *body)
{
    if (*lead && (int)strlen(lead) >= indent) {
        text_add_line(text, "%s", lead);
        lead = "";
    }
    do {
        int length = line_length(body, TERMINAL_COLUMNS - 1 - indent);
        text_add_line(text, "%-*s%.*s", length ? indent : 0, lead, length, body);
        body += length + (int)strspn(body + length, " ");
        lead = "";
    } while (*body);
}

void text_move_paragraph(struct text *text, const char *lead, int indent, struct text *body)
{
    text_add_paragraph(text, lead, indent, text_chars(body));
    text_free(body);
}

void text_add_shell_word(struct text *text, const char *word)
{
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.+/";
    if (word[0] && !word[strspn(word, PLAIN)]) {
        text_add(text, "%s", word);
        return;
    }
    char *line = alloc_string(word);
    text_make_printable(line);
    text_add(text, "'");
    for (const char *at = line; *at; at++)
        text_add(text, *at == '\'' ? "%c\\''" : "%c", *at);
    text_add(text, "'");
    free(line);
}

int text_short_host_length(const char *host)
{
    bool is_address = host[strspn(host, "0123456789.")] == '\0';
    return (int)strcspn(host, is_address ? "" : ".");
}

static void add_padded_ranges(struct text *text, const int *numbers, int count, int width)
{
    for (int first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] == numbers[last] + 1)
            last++;
        text_add(text, "%s%0*d", first ? "," : "", width, numbers[first]);
        if (last > first)
            text_add(text, "-%0*d", width, numbers[last]);
    }
}

void text_add_ranges(struct text *text, const int *numbers, int count)
{
    add_padded_ranges(text, numbers, count, 1);
}

// A host name taken apart: "gpu07.site" is "gpu", 7 in two digits, ".site".
struct host_parts {
    const char *name, *suffix;
    int prefix_length, digits, number;
};

static struct host_parts split_host(const char *name)
{
    size_t end = strcspn(name, ".");
    size_t start = end;
    while (start > 0 && end - start < 9 && isdigit((unsigned char)name[start - 1]))
        start--;
    struct host_parts parts = {name, name + end, (int)start, (int)(end - start), 0};
    for (size_t i = start; i < end; i++)
        parts.number = parts.number * 10 + (name[i] - '0');
    return parts;
}

static bool continues_series(const struct host_parts *first, const struct host_parts *next)
{
    bool unpadded = next->name[next->prefix_length] != '0';
    return first->digits > 0 && next->prefix_length == first->prefix_length &&
           (next->digits == first->digits || (next->digits > first->digits && unpadded)) &&
           strncmp(first->name, next->name, (size_t)first->prefix_length) == 0 &&
           strcmp(first->suffix, next->suffix) == 0;
}

void text_add_hosts(struct text *text, const char *const *names, int count)
{
    int *numbers = NEW_ARRAY(int, count);
    for (int at = 0, length; at < count; at += length) {
        struct host_parts first = split_host(names[at]);
        numbers[0] = first.number;
        for (length = 1; at + length < count; length++) {
            struct host_parts next = split_host(names[at + length]);
            if (!continues_series(&first, &next))
                break;
            numbers[length] = next.number;
        }
        text_add(text, "%s", at ? "," : "");
        if (length == 1) {
            text_add(text, "%s", first.name);
            continue;
        }
        text_add(text, "%.*s[", first.prefix_length, first.name);
        add_padded_ranges(text, numbers, length, first.digits);
        text_add(text, "]%s", first.suffix);
    }
    free(numbers);
}

struct label label_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned unit = 0;
    while (unit + 1 < COUNT_OF(units) && bytes >> (10 * (unit + 1)))
        unit++;
    uint64_t one = UINT64_C(1) << (10 * unit);
    struct label label;
    if (bytes % one == 0)
        PUT(label.chars, "%" PRIu64 " %s", bytes / one, units[unit]);
    else
        PUT(label.chars, "%s %s", label_figure((double)bytes / (double)one).chars, units[unit]);
    return label;
}

struct label label_size_option(uint64_t bytes)
{
    static const char *const suffixes[] = {"", "K", "M", "G", "T"};
    unsigned unit = 0;
    for (; unit + 1 < COUNT_OF(suffixes) && bytes && bytes % 1024 == 0; unit++)
        bytes /= 1024;
    struct label label;
    PUT(label.chars, "%" PRIu64 "%s", bytes, suffixes[unit]);
    return label;
}

struct label label_microseconds(double us)
{
    struct label label = {"-"};
    if (us >= 999.5e3)
        PUT(label.chars, "%s s", label_figure(us / 1e6).chars);
    else if (us >= 999.5)
        PUT(label.chars, "%s ms", label_figure(us / 1e3).chars);
    else if (fabs(us) < 0.1)
        PUT(label.chars, "%.3f us", us);
    else if (isfinite(us))
        PUT(label.chars, "%s us", label_figure(us).chars);
    return label;
}

struct label label_count(int64_t count)
{
    struct label label = {"-"};
    if (count >= 100000)
        PUT(label.chars, "%.0e", (double)count);
    else if (count >= 0)
        PUT(label.chars, "%" PRId64, count);
    return label;
}

struct label label_figure(double value)
{
    struct label label = {"-"};
    double size = fabs(value);
    int decimals = size >= 99.95 ? 0 : size >= 9.995 ? 1 : size >= 0.9995 ? 2 : size >= 0.1 ? 3 : 4;
    if (value > 0 && value < 0.0001)
        PUT(label.chars, "<0.0001");
    else if (isfinite(value))
        PUT(label.chars, "%.*f", value == 0 ? 0 : decimals, value);
    return label;
}
