// A JSON report: rendered in every format, judged again, and used as a baseline.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_file file = fuzz_file_open(data, size);
    if (REPORT(file.path, "--verbose") != EXIT_USAGE) {
        REPORT(file.path, "--format=nccl-tests", "--strict");
        REPORT(file.path, "--criteria", SEED_CRITERIA);
        REPORT(file.path, "--criteria=published", "--waive=hostname");
        REPORT(file.path, "--baseline", file.path);
        REPORT(file.path, "--baseline", SEED_RUN);
        REPORT(SEED_RUN, "--baseline", file.path);
    }
    fuzz_file_close(&file);
    return 0;
}
