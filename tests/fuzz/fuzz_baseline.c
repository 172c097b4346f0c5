// The output of nccl-tests. One that is accepted goes on to be the baseline of a stored run.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_file file = fuzz_file_open(data, size);
    enum exit_code exit_code = REPORT(SEED_RUN, "--baseline", file.path);
    REQUIRE(exit_code == EXIT_PASS || exit_code == EXIT_USAGE || exit_code == EXIT_SLOW);
    fuzz_file_close(&file);
    return 0;
}
