#include "table/heading.h"

#include "base/alloc.h"
#include "base/text.h"

#include <fnmatch.h>
#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>
#include <unistr.h>

struct word {
    char chars[96]; // far more than any known name, so one that is cut short matches none
};

// Takes the letters and digits up to the end, or of the next word alone. A micro sign is a u.
static struct word take_letters(const char **at, bool is_one_word)
{
    enum { CAPITAL_MU = 0x39c };
    struct word word = {""};
    size_t length = 0;
    ucs4_t code;
    for (const uint8_t *next; (next = u8_next(&code, (const uint8_t *)*at));) {
        *at = (const char *)next;
        if (!uc_is_alnum(code) && is_one_word)
            break;
        code = uc_toupper(code) == CAPITAL_MU ? 'u' : uc_tolower(code);
        if ((code >= 0x80 || uc_is_alnum(code)) && length + 1 < sizeof word.chars)
            word.chars[length++] = (char)(code < 0x80 ? code : '~');
    }
    return word;
}

static bool fits(struct word word, const char *patterns)
{
    for (const char *at = patterns; *at; at += strspn(at, " ")) {
        struct word pattern;
        int length = (int)strcspn(at, " ");
        PUT(pattern.chars, "%.*s", length, at);
        bool rules_out = *at == '!';
        if (fnmatch(pattern.chars + rules_out, word.chars, 0) == 0)
            return !rules_out;
        at += length;
    }
    return false;
}

bool heading_is(const char *heading, const char *name)
{
    return strcmp(take_letters(&heading, false).chars, take_letters(&name, false).chars) == 0;
}

bool heading_matches(const char *heading, const char *patterns)
{
    return fits(take_letters(&heading, false), patterns);
}

bool heading_has_word(const char *heading, const char *patterns)
{
    while (*heading)
        if (fits(take_letters(&heading, true), patterns))
            return true;
    return false;
}

char *heading_fold(const char *name)
{
    size_t size, length = 0;
    char *folded = alloc_checked(
        u8_casefold((const uint8_t *)name, strlen(name) + 1, NULL, UNINORM_NFKC, NULL, &size));
    for (const char *at = folded; *at; at++)
        if (*at != ' ' || at[1] != ' ')
            folded[length++] = *at;
    while (length > 0 && strchr(". ", folded[length - 1]))
        length--;
    folded[length] = '\0';
    return folded;
}
