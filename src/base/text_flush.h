// Each writes a text and empties it. False if the stream failed.
#pragma once

#include "base/text.h"

static inline bool text_flush(struct text *text, FILE *out)
{
    bool written = fputs(text_chars(text), out) != EOF;
    text_free(text);
    return written;
}

// For a file that is too large to hold: it goes out in a few large writes, and keeps its room.
static inline bool text_flush_if_long(struct text *text, FILE *out)
{
    enum { LONG_BYTES = 256 << 10 };
    if (text->length < LONG_BYTES)
        return true;
    bool written = fwrite(text->chars, 1, text->length, out) == text->length;
    text->chars[text->length = 0] = '\0';
    return written;
}
