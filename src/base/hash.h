// Fingerprints for telling things apart. Not for secrets.
#pragma once

#include <stdint.h>

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number) * 0x9e3779b97f4a7c15ULL + 0x2545f4914f6cdd1dULL;
    return hash ^ (hash >> 31);
}

static inline uint64_t hash_string(uint64_t hash, const char *chars)
{
    for (; *chars; chars++)
        hash = hash_number(hash, (unsigned char)*chars);
    return hash_number(hash, 0);
}
