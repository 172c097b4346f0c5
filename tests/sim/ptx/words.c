#include "ptx/words.h"

#include "core/support.h"

#include <stdlib.h>

static bool is_in_word(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || c == '%' || c == '.' || c == '_' ||
           (c >= 'A' && c <= 'Z') || c == '$' || c == '-';
}

static struct ptx_word word_after(const char *text)
{
    for (;; text += strcspn(text, "\n")) {
        while (*text > 0 && *text <= ' ')
            text++;
        if (text[0] != '/' || text[1] != '/')
            break;
    }
    struct ptx_word word = {text};
    while (is_in_word(text[word.length]))
        word.hash = word.hash * 31 + (unsigned char)text[word.length++];
    word.length += word.length == 0 && *text;
    return word;
}

struct ptx_reader ptx_read_from(const char *text)
{
    return (struct ptx_reader){word_after(text), text};
}

struct ptx_word ptx_take(struct ptx_reader *reader)
{
    struct ptx_word word = reader->word;
    if (word.length == 0)
        ptx_refuse(reader, "the text ends");
    reader->word = word_after(word.text + word.length);
    return word;
}

void ptx_refuse(const struct ptx_reader *reader, const char *reason)
{
    sim_die("PTX: %s in: %.*s", reason, (int)strcspn(reader->statement, ";\n"), reader->statement);
}

uint64_t ptx_take_number(struct ptx_reader *reader)
{
    struct ptx_word word = ptx_take(reader);
    bool is_float = word.text[0] == '0' && (word.text[1] == 'f' || word.text[1] == 'd');
    char *end = NULL;
    uint64_t value = is_float ? strtoull(word.text + 2, &end, 16) : strtoull(word.text, &end, 0);
    if (end + (*end == 'U') != word.text + word.length)
        ptx_refuse(reader, "not a number");
    return value;
}
