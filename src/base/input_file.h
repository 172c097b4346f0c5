#pragma once

#include "base/text.h"

// Zero has not been read.
struct input_file {
    char *bytes; // NULL unless it was read
    size_t size;
    int error; // an errno; EFBIG beyond the limit
};

// Reads a whole file or pipe. A plain file beyond the limit is refused unread.
bool input_file_read(struct input_file *file, const char *path, size_t limit);
void input_file_free(struct input_file *file);

// Adds "PATH: cause" for a file that could not be read.
void input_file_explain(const struct input_file *file, const char *path, size_t limit,
                        struct text *problem);

// Reads it, or else explains.
bool input_file_load(struct input_file *file, const char *path, size_t limit, struct text *problem);

// For reading piece by piece; else NULL, and it explains. The caller holds a pipe to the limit.
FILE *input_file_open(const char *path, size_t limit, struct text *problem);

// By the mark with which a file starts.
bool input_is_compressed(const char *bytes, size_t size);
bool input_is_utf16(const char *bytes, size_t size);
