// A size. One that is accepted is in range, and survives being written and read again.
#include "fuzz.h"

#include "cli/size.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_string(data, size);
    int64_t bytes = -1, again = -1;
    if (size_parse(text, &bytes)) {
        REQUIRE(bytes == -1);
    } else {
        REQUIRE(bytes >= 0 && bytes <= SIZE_LIMIT);
        REQUIRE(!size_parse(label_size_option((uint64_t)bytes).chars, &again) && again == bytes);
        REQUIRE(!size_parse(label_bytes((uint64_t)bytes / 2).chars, &again));
    }
    free(text);
    return 0;
}
