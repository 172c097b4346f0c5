// The kernel's small text files.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Copies what follows `key` on the first line that starts with it. False if there is none.
bool sysfile_line(const char *path, const char *key, char *value, size_t size);

// The same, as a decimal or 0x number. False for anything else, such as "max".
bool sysfile_number(const char *path, const char *key, uint64_t *number);

// This host's name; empty if it is not known.
void sysfile_host_name(char *name, size_t size);
