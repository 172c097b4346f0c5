// Allocation of bookkeeping memory. A rank without it can tell nobody, and would leave its peers
// stuck, so failure ends the process. Test buffers never come from here.
#pragma once

#include <stdlib.h>

// Lets the library go back to its caller by longjmp instead, where no rank would be left stuck.
extern _Thread_local struct alloc_escape {
    void (*leave)(void *context);
    void *context;
} alloc_escape;

// Zeroed, and never NULL, even for a count of 0.
void *alloc_array(size_t count, size_t element_size);

// Makes room for element number `count` of an array that only ever grew this way, and zeroes it.
void *alloc_grow(void *array, size_t count, size_t element_size);

char *alloc_string(const char *text);

// Passes on the result of another library's allocation.
void *alloc_checked(void *result);

#define NEW_ARRAY(type, count) ((type *)alloc_array((size_t)(count), sizeof(type)))

// Appends a zeroed element to `array`, and gives its address.
#define APPEND(array, count) \
    ((array) = alloc_grow((array), (size_t)(count), sizeof *(array)), &(array)[(count)++])

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// An empty array may be NULL, to which C11 lets nothing be added, not even 0.
#define END_OF(array, count) ((count) > 0 ? (array) + (count) : (array))
