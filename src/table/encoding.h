#ifndef TABLE_ENCODING_H
#define TABLE_ENCODING_H

#include <stddef.h>

// A text file's bytes as UTF-8 that the caller frees. Every line ends in \n alone, a no-break space
// is a space, and byte-order marks are gone. NULL, with the reason in `why`, if it is not text.
char *encoding_to_utf8(const char *bytes, size_t size, const char **why);

#endif
