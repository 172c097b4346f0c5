// The file of --criteria. docs/dev/criteria.md gives its format.
#ifndef LIMITS_CRITERIA_FILE_H
#define LIMITS_CRITERIA_FILE_H

#include "cli/options.h"
#include "limits/criteria.h"

enum { CRITERIA_MAX_ROWS = 10000 };

// `file` is for messages, and must outlive the criteria. On failure they are left empty, and
// `problem` has the file, the line and the cause.
bool criteria_read(struct criteria *criteria, const struct catalog *catalog, const char *file,
                   const char *bytes, size_t size, struct text *problem);

#endif
