#pragma once

#include "record/record.h"

// Brings a record from a file up to date, and restores any finding that its data shows to be
// missing. NULL, or else why it cannot be used.
const char *stored_accept(struct record *record, bool is_from_0_1_0);
