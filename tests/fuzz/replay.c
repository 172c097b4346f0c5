// Stands in for libFuzzer's main(): gives the target each file that is named.
#include "fuzz.h"

#include "base/input_file.h"
#include "record/json.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        (void)fprintf(stderr, "replaying %s\n", argv[i]);
        struct input_file file;
        REQUIRE(input_file_read(&file, argv[i], REPORT_MAX_BYTES));
        LLVMFuzzerTestOneInput((const uint8_t *)file.bytes, file.size);
        input_file_free(&file);
    }
    return 0;
}
