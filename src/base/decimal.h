// Short decimal numbers, of which a large report has millions, read and written several times
// faster than by the C library. Each function gives exactly that library's result, or else leaves
// it to it.
#pragma once

#include "base/text.h"

// Of a number in JSON's syntax, in any locale. Infinite if it is too large.
double decimal_read(const char *bytes, size_t size);

void decimal_add_integer(struct text *text, int64_t value);

// As "%.*g". False, with nothing added, if the caller must do it.
bool decimal_add_real(struct text *text, double value, int digits);
