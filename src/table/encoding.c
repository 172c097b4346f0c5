#include "table/encoding.h"

#include "base/alloc.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// NULL unless the bytes are text in that encoding.
static char *convert(const char *bytes, size_t size, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return NULL;
    size_t room = 3 * size;
    char *chars = NEW_ARRAY(char, room + 1);
    char *in = (char *)bytes, *out = chars;
    bool converted = iconv(converter, &in, &size, &out, &room) != (size_t)-1;
    if (iconv_close(converter) == 0 && converted && strlen(chars) == (size_t)(out - chars))
        return chars;
    free(chars);
    return NULL;
}

static bool begins(const char *bytes, size_t size, const char *start)
{
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static char *decode(const char *bytes, size_t size)
{
    if (size >= 2 && (begins(bytes, size, "\xff\xfe") || bytes[1] == '\0'))
        return convert(bytes, size, "UTF-16LE");
    if (size >= 2 && (begins(bytes, size, "\xfe\xff") || bytes[0] == '\0'))
        return convert(bytes, size, "UTF-16BE");
    // Excel's plain CSV is in a code page. Which one matters only to descriptions.
    static const char *const encodings[] = {"UTF-8", "CP1252", "ISO-8859-1"};
    char *chars = NULL;
    for (size_t i = 0; i < COUNT_OF(encodings) && !chars; i++)
        chars = convert(bytes, size, encodings[i]);
    return chars;
}

static void simplify(char *chars)
{
    static const struct {
        const char *from;
        char to;
    } swaps[] = {
        {"\r\n", '\n'},  {"\r", '\n'},     {"\u00a0", ' '},  {"\u2009", ' '},  {"\u202f", ' '},
        {"\u3000", ' '}, {"\u2019", '\''}, {"\u200b", '\0'}, {"\ufeff", '\0'}, {"\x1a", '\0'},
    };
    char *out = chars;
    for (const char *in = chars; *in;) {
        char next = *in;
        size_t length = 1;
        bool plain = next >= ' ' && next <= '~';
        for (size_t i = 0; !plain && i < COUNT_OF(swaps); i++) {
            if (*in == swaps[i].from[0] && strncmp(in, swaps[i].from, strlen(swaps[i].from)) == 0) {
                next = swaps[i].to;
                length = strlen(swaps[i].from);
                break;
            }
        }
        in += length;
        if (next)
            *out++ = next;
    }
    *out = '\0';
}

char *encoding_to_utf8(const char *bytes, size_t size, const char **why)
{
    if (begins(bytes, size, "PK\3\4") || begins(bytes, size, "\xd0\xcf\x11\xe0")) {
        *why = "is a workbook or an archive; save the sheet as CSV";
        return NULL;
    }
    char *chars = decode(bytes, size);
    if (chars)
        simplify(chars);
    else
        *why = "is not text, or is cut short; save it as CSV in UTF-8";
    return chars;
}
