// Short decimal numbers, of which a large report has millions. Each function gives exactly the C
// library's result, or else leaves it to it. At 8,192 ranks, `ddpbench report` takes 1.3 times as
// long with strtod. Writing its files takes 1.25 times as long with snprintf for integers, and 1.4
// for reals.
#pragma once

#include "base/text.h"

// Of a number in JSON's syntax, in any locale. Infinite if it is too large.
double decimal_read(const char *bytes, size_t size);

void decimal_add_integer(struct text *text, int64_t value);

// As "%.*g". False, with nothing added, if the caller must do it.
bool decimal_add_real(struct text *text, double value, int digits);
