// A report file that is only ever replaced whole.
#ifndef RUN_OUTPUT_FILE_H
#define RUN_OUTPUT_FILE_H

#include "record/record.h"

#include <stdio.h>
#include <sys/stat.h>

struct output_file {
    const char *path;
    bool (*render)(const struct record *record, FILE *out);
    bool has_been_written, holds_pass;
    bool has_been_sent;  // if it is a stream
    struct stat written; // what this process last left there
};

// A pipe, a terminal or a device cannot be replaced, so it gets only the final report.
bool output_file_is_stream(const struct output_file *file);

// False, with errno set, on failure. The old file is then untouched, unless it is a pass that this
// process wrote and that no longer holds.
bool output_file_write(struct output_file *file, const struct record *record, bool is_final);

// Whether someone else has replaced what this process wrote.
bool output_file_was_replaced(const struct output_file *file);

#endif
