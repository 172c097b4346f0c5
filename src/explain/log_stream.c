#include "explain/log_stream.h"

#include "base/alloc.h"
#include "base/input_file.h"

#include <errno.h>
#include <sys/stat.h>

enum { MOST_DECODED = 2 * LOG_BLOCK_BYTES, LONGEST_ESCAPE = 64 };

static const char TOO_LARGE[] = "it is larger than the limit of 16 GiB; give the part around the "
                                "failure, as in tail -c 1G LOG | ddpbench explain";

static void read_raw(struct log_stream *log)
{
    size_t got = fread(log->raw + log->raw_size, 1, LOG_BLOCK_BYTES - log->raw_size, log->in);
    log->raw_size += got;
    log->bytes += (int64_t)got;
    if (ferror(log->in))
        log->problem = strerror(errno);
    else if (log->bytes > LOG_MOST_BYTES)
        log->problem = TOO_LARGE;
}

void log_stream_open(struct log_stream *log, FILE *in)
{
    *log = (struct log_stream){.from = 1, .to = 1, .size = 1, .in = in, .counted = 1, .line = 1};
    log->text = NEW_ARRAY(char, LOG_BEFORE + LOG_AFTER + 1 + MOST_DECODED + LOG_PADDING);
    log->raw = NEW_ARRAY(char, LOG_BLOCK_BYTES);
    log->text[0] = '\n';
    read_raw(log);
    struct stat status;
    if (fstat(fileno(in), &status) == 0 && status.st_size > LOG_MOST_BYTES)
        log->problem = TOO_LARGE;
    if (input_is_compressed(log->raw, log->raw_size)) // it would show no known cause
        log->problem = "it is compressed; unpack it, as in zcat LOG.gz | ddpbench explain";
    if (input_is_utf16(log->raw, log->raw_size)) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)converter == -1)
            log->problem = "it is in UTF-16, for which this system has no converter";
        else
            log->converter = converter;
    } else if (strncmp(log->raw, "\ufeff", strlen("\ufeff")) == 0) {
        memset(log->raw, 0, strlen("\ufeff"));
    }
}

void log_stream_close(struct log_stream *log)
{
    if (log->converter)
        (void)iconv_close(log->converter); // fails only for a bad one
    free(log->text);
    free(log->raw);
}

// Moves the raw bytes to the end of the text, all but a character that is cut short.
static void decode(struct log_stream *log)
{
    char *in = log->raw, *out = log->text + log->size;
    size_t room = MOST_DECODED;
    if (!log->converter) {
        out = mempcpy(out, in, log->raw_size);
        log->raw_size = 0;
    }
    while (log->raw_size > 0 && iconv(log->converter, &in, &log->raw_size, &out, &room) != 0 &&
           errno == EILSEQ) {
        in += 2; // half of a surrogate pair
        log->raw_size -= 2;
    }
    memmove(log->raw, in, log->raw_size);
    log->size = (size_t)(out - log->text);
}

// A log that was copied from a browser has no-break spaces. Each becomes a space and a NUL.
static void plain_spaces(char *at, const char *end)
{
    for (; (at = memchr(at, '\xc2', (size_t)(end - at))); at++) {
        if (at + 1 < end && at[1] == '\xa0') {
            at[0] = ' ';
            at[1] = '\0';
        }
    }
}

// NFS leaves runs of them where several nodes append to one file. Returns the new end.
static char *drop_nuls(char *at, char *end)
{
    char *out = memchr(at, '\0', (size_t)(end - at));
    for (at = out; at && at < end; at++) {
        *out = *at;
        out += *at != '\0';
    }
    return out ? out : end;
}

// Of the control sequence at `at`; 0 if there is none, or it is cut short.
static size_t escape_length(const char *at, const char *end)
{
    size_t length = 2, room = (size_t)(end - at);
    if (room <= length || at[1] != '[')
        return 0;
    while (length < room - 1 && length < LONGEST_ESCAPE && at[length] >= ' ' && at[length] <= '?')
        length++;
    return at[length] >= '@' && at[length] <= '~' ? length + 1 : 0;
}

static char *drop_escapes(char *at, char *end)
{
    char *out = at;
    for (char *escape; (escape = memchr(at, '\033', (size_t)(end - at)));) {
        size_t length = escape_length(escape, end), kept = (size_t)(escape - at) + (length == 0);
        memmove(out, at, kept);
        out += kept;
        at += kept + length;
    }
    memmove(out, at, (size_t)(end - at));
    return out + (end - at);
}

int64_t log_stream_line(struct log_stream *log, size_t at)
{
    enum { RUN = 128 }; // a fixed count lets the compiler use vectors
    const char *text = log->text;
    for (; log->counted + RUN <= at; log->counted += RUN) {
        uint8_t newlines = 0;
        for (size_t i = 0; i < RUN; i++)
            newlines = (uint8_t)(newlines + (text[log->counted + i] == '\n'));
        log->line += newlines;
    }
    for (; log->counted < at; log->counted++)
        log->line += text[log->counted] == '\n';
    return log->line;
}

bool log_stream_next(struct log_stream *log)
{
    (void)log_stream_line(log, log->to);
    if (log->has_ended || log->problem)
        return false;
    size_t dropped = log->to > LOG_BEFORE ? log->to - LOG_BEFORE : 0;
    log->size -= dropped;
    memmove(log->text, log->text + dropped, log->size);
    log->from = log->counted = log->to - dropped;
    read_raw(log);
    log->has_ended = feof(log->in);
    decode(log);
    // What was held back is cleaned again, since it may end inside a sequence.
    char *start = log->text + log->from;
    plain_spaces(start, log->text + log->size);
    char *end = drop_escapes(start, drop_nuls(start, log->text + log->size));
    memset(end, 0, LOG_PADDING);
    log->size = (size_t)(end - log->text);
    size_t length = log->size - log->from;
    if (!log->has_ended)
        length = length > LOG_AFTER ? (length - LOG_AFTER) & ~(size_t)1 : 0;
    log->to = log->from + length;
    return !log->problem;
}
