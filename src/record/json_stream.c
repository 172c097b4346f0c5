#include "record/json_stream.h"

#include "base/alloc.h"
#include "base/input_file.h"
#include "base/numbers.h"

#include <errno.h>

enum { CHUNK_BYTES = 64 << 10, QUOTED_BYTES = 20 };

struct chunk {
    char *bytes;
    size_t size;
    int64_t line; // on which it starts
};

static int64_t line_at(const struct chunk *chunk, size_t place)
{
    int64_t line = chunk->line;
    for (const char *end = NULL; place > 0 && (end = memrchr(chunk->bytes, '\n', place)); line++)
        place = (size_t)(end - chunk->bytes);
    return line;
}

// It quotes what leads up to the error.
static void explain(yajl_handle parser, const struct chunk *chunk, struct text *why)
{
    size_t place = lesser_of(yajl_get_bytes_consumed(parser), chunk->size), start = place;
    while (start > 0 && place - start < QUOTED_BYTES && chunk->bytes[start - 1] != '\n')
        start--;
    char *cause = (char *)yajl_get_error(parser, false, NULL, 0);
    text_add(why, "line %" PRId64 ": %.*s", line_at(chunk, place), (int)strcspn(cause, ".\n"),
             cause);
    yajl_free_error(parser, (uint8_t *)cause);
    if (start < place)
        text_add(why, " near '%.*s'", (int)(place - start), chunk->bytes + start);
    text_make_printable(why->chars);
}

// yajl does not check its allocations.
static void *reallocate(void *unused, void *old, size_t size)
{
    (void)unused;
    return alloc_checked(realloc(old, size));
}

static void *allocate(void *unused, size_t size)
{
    return reallocate(unused, NULL, size);
}

static void release(void *unused, void *old)
{
    (void)unused;
    free(old);
}

void json_stream_parse(struct json_stream *stream, int64_t most_bytes,
                       const yajl_callbacks *callbacks, void *context)
{
    yajl_handle parser =
        yajl_alloc(callbacks, &(yajl_alloc_funcs){allocate, reallocate, release}, context);
    struct chunk chunk = {.line = 1};
    do {
        // With each chunk, yajl scans an unfinished token again from its start.
        size_t room = CHUNK_BYTES + (stream->has_token ? 0 : 2 * chunk.size);
        stream->has_token = false;
        chunk.line = line_at(&chunk, chunk.size);
        chunk.bytes = alloc_checked(realloc(chunk.bytes, room));
        chunk.size = fread(chunk.bytes, 1, room, stream->in);
        size_t head = stream->bytes == 0 ? chunk.size : 0;
        stream->bytes += (int64_t)chunk.size;
        if (ferror(stream->in))
            text_add(stream->why, "%s", strerror(errno));
        else if (input_is_compressed(chunk.bytes, head))
            text_add(stream->why, "it is compressed; unpack it first");
        else if (input_is_utf16(chunk.bytes, head))
            text_add(stream->why, "it is in UTF-16; save it as UTF-8");
        else if (stream->bytes > most_bytes)
            text_add(stream->why, "it is larger than the limit of %s",
                     label_bytes((uint64_t)most_bytes).chars);
        else if ((chunk.size > 0 ? yajl_parse(parser, (uint8_t *)chunk.bytes, chunk.size)
                                 : yajl_complete_parse(parser)) == yajl_status_error)
            explain(parser, &chunk, stream->why);
    } while (chunk.size > 0 && stream->why->length == 0);
    free(chunk.bytes);
    yajl_free(parser);
}
