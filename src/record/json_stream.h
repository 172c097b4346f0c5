// Feeds a file to yajl piece by piece, so that neither it nor a tree of it is ever in memory.
#pragma once

#include "base/text.h"

#include <yajl/yajl_parse.h>

struct json_stream {
    FILE *in;
    struct text *why; // ends the parse. A callback that fills it must return false.
    int64_t bytes;    // so far
    bool has_token;   // every callback for a key or a value sets it
};

void json_stream_parse(struct json_stream *stream, int64_t most_bytes,
                       const yajl_callbacks *callbacks, void *context);
