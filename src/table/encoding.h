#ifndef TABLE_ENCODING_H
#define TABLE_ENCODING_H

#include <stddef.h>

// A text file's bytes as UTF-8 that the caller frees, or NULL if they are not text. Every line ends
// in \n alone, every kind of space is a plain one, and invisible characters are gone.
char *encoding_to_utf8(const char *bytes, size_t size);

#endif
