// A log as blocks of UTF-8, without colours or NULs.
#pragma once

#include "base/text.h"

#include <iconv.h>

// Unless the log ends first, this much text can be read around any place in a block.
enum { LOG_BEFORE = 256, LOG_AFTER = 1024 };
enum { LOG_BLOCK_BYTES = 1 << 16, LOG_PADDING = 8 };
#define LOG_MOST_BYTES (INT64_C(16) << 30)

struct log_stream {
    // The block is text[from, to), and its length is even unless it is the last. The first one
    // comes after a newline. LOG_PADDING zeros follow text[0, size).
    char *text;
    size_t from, to, size;
    const char *problem; // why it could not be read, or NULL

    FILE *in;
    int64_t bytes; // read so far
    char *raw;
    size_t raw_size;
    iconv_t converter; // NULL unless it is in UTF-16
    bool has_ended;
    size_t counted; // `line` is the number of the line at text[counted]
    int64_t line;
};

void log_stream_open(struct log_stream *log, FILE *in);
void log_stream_close(struct log_stream *log);

// Moves to the next block. False at the end, or if there is a problem.
bool log_stream_next(struct log_stream *log);

// The number of the line at text[at], as grep -n counts. Places must come in order.
int64_t log_stream_line(struct log_stream *log, size_t at);
