#include "suite/collective.h"

#include "base/alloc.h"

const struct collective *const collectives[] = {
    &allreduce_collective,
};
const int collective_count = COUNT_OF(collectives); // NOLINT(bugprone-sizeof-expression)

struct shape shape_of_whole_buffers(const struct trial *trial, int ranks)
{
    (void)ranks;
    return (struct shape){trial->count, trial->count};
}

uint64_t count_of_whole_buffer(uint64_t bytes, unsigned element_size, int ranks)
{
    (void)ranks;
    return bytes / element_size;
}

uint64_t bytes_of_whole_buffer(uint64_t count, unsigned element_size, int ranks)
{
    (void)ranks;
    return count * element_size;
}
