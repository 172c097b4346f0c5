// A report file that is only ever replaced whole.
#pragma once

#include "record/record.h"

#include <sys/stat.h>

struct output_file {
    const char *path;
    bool (*render)(const struct record *record, FILE *out);

    bool outdates_old;  // what was there before would be mistaken for this run's
    bool is_claimed;    // by this run, which keeps others from writing it
    bool ignores_claim; // of the rank that this one has taken over from

    bool has_been_written, says_pass;
    bool has_been_sent;  // if it is a stream
    struct stat written; // what this process last left there, or else first found
    FILE *held;          // a stream that awaits the report, or the claimed file, which is locked
};

// A pipe, a terminal or a device cannot be replaced, so it gets only the final report.
bool output_file_is_stream(const struct output_file *file);

// However their paths are spelt, and whether or not they exist yet. Streams can be shared.
bool output_files_are_one(const struct output_file *a, const struct output_file *b);

// False, with errno set, on failure: EBUSY if another run has claimed it, and ENXIO for a pipe that
// nobody reads. The old file is then untouched, unless it may be a pass that no longer holds.
bool output_file_write(struct output_file *file, const struct record *record, bool is_final);

void output_file_close(struct output_file *file);
bool output_file_is_stdout(const struct output_file *file);

// Replaces a file of any other content in the same way. False, with errno set, on failure.
bool output_file_store(const char *path, const void *bytes, size_t size);

// Whether someone else has replaced the file since this process wrote it, or looked at it.
void output_file_look(struct output_file *file);
bool output_file_was_replaced(const struct output_file *file);

// Waits a moment for the launcher to take what is on standard output. When a job ends abruptly,
// MPICH's drops what it has not yet read.
void output_wait_until_read(void);
