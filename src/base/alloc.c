#include "base/alloc.h"

#include "base/exit_code.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

_Thread_local struct alloc_escape alloc_escape;

void *alloc_checked(void *result)
{
    if (!result) {
        (void)fputs("ddpbench: out of host memory\n", stderr);
        struct alloc_escape escape = alloc_escape;
        alloc_escape = (struct alloc_escape){0};
        if (escape.leave)
            escape.leave(escape.context);
        _exit(EXIT_ERROR);
    }
    return result;
}

void *alloc_array(size_t count, size_t element_size)
{
    return alloc_checked(calloc(count ? count : 1, element_size));
}

void *alloc_grow(void *array, size_t count, size_t element_size)
{
    // The capacity is the next power of two, so it need not be stored.
    if ((count & (count - 1)) == 0)
        array = alloc_checked(reallocarray(array, count ? 2 * count : 1, element_size));
    memset((char *)array + count * element_size, 0, element_size);
    return array;
}

char *alloc_string(const char *text)
{
    return alloc_checked(strdup(text));
}
