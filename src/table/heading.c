#include "table/heading.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

struct word {
    char chars[96]; // far more than any known name, so one that is cut short matches none
};

const char *after_micro_sign(const char *text)
{
    bool is_micro = strncmp(text, "\u00b5", 2) == 0 || strncmp(text, "\u03bc", 2) == 0;
    return is_micro ? text + 2 : NULL;
}

static struct word plain_word(const char *text)
{
    struct word word = {""};
    for (size_t length = 0; *text && length + 1 < sizeof word.chars;) {
        const char *rest = after_micro_sign(text);
        unsigned char next = rest ? 'u' : (unsigned char)*text;
        text = rest ? rest : text + 1;
        if (next >= 0x80)
            word.chars[length++] = '~';
        else if (isalnum(next))
            word.chars[length++] = (char)tolower(next);
    }
    return word;
}

bool heading_is(const char *heading, const char *name)
{
    return strcmp(plain_word(heading).chars, plain_word(name).chars) == 0;
}

bool heading_matches(const char *heading, const char *patterns)
{
    struct word word = plain_word(heading), pattern;
    for (const char *at = patterns; *at; at += strspn(at, " ")) {
        int length = (int)strcspn(at, " ");
        PUT(pattern.chars, "%.*s", length, at);
        bool rules_out = *at == '!';
        if (fnmatch(pattern.chars + rules_out, word.chars, 0) == 0)
            return !rules_out;
        at += length;
    }
    return false;
}
