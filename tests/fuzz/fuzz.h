// What the fuzz targets share. docs/dev/robustness.md says how to run them.
#ifndef FUZZ_H
#define FUZZ_H

#include "base/exit_code.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdnoreturn.h>

#define SEED_RUN SEEDS "/report/pass.json"
#define SEED_CRITERIA SEEDS "/criteria/plain.csv"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

noreturn void fuzz_fail(const char *file, int line, const char *condition);
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

// A copy that ends in a zero; free() it.
char *fuzz_string(const uint8_t *data, size_t size);

// A reader complains exactly when it refuses, and in one printable line. Frees the complaint.
void fuzz_check_complaint(bool is_read, struct text *complaint);

// A file in memory, for what takes a path.
struct fuzz_file {
    int descriptor;
    char path[32];
};
struct fuzz_file fuzz_file_open(const uint8_t *data, size_t size);
void fuzz_file_close(struct fuzz_file *file);

// Runs `ddpbench report` with these arguments, which end with NULL, and renders every file format.
// Unless it refuses them, its JSON must be readable again and hold its exit code.
enum exit_code fuzz_report(const char *const *arguments);
#define REPORT(...) fuzz_report((const char *const[]){__VA_ARGS__, NULL})

#endif
