#pragma once

#include <stdbool.h>

// Whether a person is watching standard output on a terminal that can erase a line.
bool terminal_is_watched(void);
