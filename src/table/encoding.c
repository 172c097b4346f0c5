#include "table/table.h"

#include "base/alloc.h"

#include <iconv.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

// The encoding of whatever is not UTF-8. Every library that guesses it misreads some short tables:
// docs/dev/criteria.md has the figures.
static const char *other_encoding(const char *bytes, size_t size)
{
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || bytes[1] == '\0'))
        return "UTF-16LE";
    if (size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || bytes[0] == '\0'))
        return "UTF-16BE";
    return "CP1252";
}

// Each run of bytes beyond ASCII is decoded by itself, so a stray one spoils nothing else.
static bool decode(char *in, size_t size, char *out)
{
    const char *encoding = other_encoding(in, size), *start = out, *end = in + size;
    bool is_wide = encoding[0] == 'U', ok = true;
    iconv_t converter = iconv_open("UTF-8", encoding);
    bool can_convert = (intptr_t)converter != -1;
    while (ok && in < end) {
        size_t run = is_wide ? size : 1;
        while (in + run < end && ((*in ^ in[run]) & 0x80) == 0)
            run++;
        if (!is_wide && !u8_check((const uint8_t *)in, run)) {
            out = mempcpy(out, in, run);
            in += run;
        } else if (!can_convert || iconv(converter, &in, &run, &out, &(size_t){3 * run}) != 0) {
            ok = can_convert && !is_wide; // five bytes mean nothing in Windows-1252
            for (; run > 0; run--, in++)
                *out++ = '?';
        }
    }
    return (!can_convert || iconv_close(converter) == 0) && ok && start + strlen(start) == out;
}

// What a character stands for in a table; 0 for nothing.
static ucs4_t plain_form(ucs4_t code)
{
    if (code < 0x80)
        return code == '\r' ? '\n' : code == 0x1a ? 0 : code; // DOS ends a file with 0x1a
    int tag;
    ucs4_t narrow[UC_DECOMPOSITION_MAX_LENGTH];
    if (uc_decomposition(code, &tag, narrow) == 1 && tag == UC_DECOMP_WIDE && *narrow < 0x80)
        return strchr(",;|\"#", (int)*narrow) ? code : *narrow; // those would split or hide a row
    bool shapes_others =
        uc_is_property_join_control(code) || uc_is_property_variation_selector(code);
    if (uc_is_property_default_ignorable_code_point(code) && !shapes_others)
        return 0;
    return uc_is_property_white_space(code) ? ' ' : code == 0x2019 ? '\'' : code;
}

char *encoding_to_utf8(const char *bytes, size_t size)
{
    uint8_t *chars = NEW_ARRAY(uint8_t, 3 * size + 1), *out = chars;
    if (!decode((char *)bytes, size, (char *)chars)) {
        free(chars);
        return NULL;
    }
    ucs4_t code;
    for (const uint8_t *in = chars; (in = u8_next(&code, in));)
        if (!(code == '\r' && *in == '\n') && (code = plain_form(code)))
            out += u8_uctomb(out, code, (int)(in - out));
    *out = '\0';
    return (char *)chars;
}
