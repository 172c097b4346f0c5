// The file of --criteria. docs/criteria.md gives its format.
#ifndef INPUT_CRITERIA_H
#define INPUT_CRITERIA_H

#include "judge/criteria.h"
#include "options/options.h"

enum { CRITERIA_MAX_ROWS = 10000 };

// `file` is for messages, and must outlive the criteria. On failure they are left empty, and
// `problem` has the file, the line and the cause.
bool criteria_read(struct criteria *criteria, const struct catalog *catalog, const char *file,
                   const char *bytes, size_t size, struct text *problem);

#endif
