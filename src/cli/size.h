#pragma once

#include <stdint.h>

// 1 EiB: a few buffers of this size still add up within 63 bits.
#define SIZE_LIMIT (INT64_C(1) << 60)

// Reads "8", "64K", "1.5G" or "8 GiB". Suffixes are binary, in any case.
// Returns NULL, or what is wrong, worded to follow the text itself.
const char *size_parse(const char *text, int64_t *bytes);
