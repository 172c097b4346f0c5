// Splits PTX into words: names, numbers and opcodes, and single marks such as a comma.
#ifndef SIM_PTX_WORDS_H
#define SIM_PTX_WORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct ptx_word {
    const char *text;
    uint32_t length, hash;
};

struct ptx_reader {
    struct ptx_word word; // the next to be taken
    const char *statement;
};

struct ptx_reader ptx_read_from(const char *text);
struct ptx_word ptx_take(struct ptx_reader *reader);
// Aborts, and quotes the statement.
_Noreturn void ptx_refuse(const struct ptx_reader *reader, const char *reason);
// The bits of an integer or a float.
uint64_t ptx_take_number(struct ptx_reader *reader);

static inline bool ptx_is(struct ptx_word word, const char *text)
{
    return word.length == strlen(text) && memcmp(word.text, text, word.length) == 0;
}

static inline bool ptx_same(struct ptx_word a, struct ptx_word b)
{
    return a.hash == b.hash && a.length == b.length && memcmp(a.text, b.text, a.length) == 0;
}

static inline bool ptx_take_if(struct ptx_reader *reader, const char *text)
{
    return ptx_is(reader->word, text) && ptx_take(reader).length > 0;
}

static inline void ptx_expect(struct ptx_reader *reader, const char *text)
{
    if (!ptx_take_if(reader, text))
        ptx_refuse(reader, "unknown syntax");
}

#endif
