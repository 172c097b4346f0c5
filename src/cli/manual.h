// The man page, docs/options.md and the bash completion, from the table of options.
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "cli/options.h"

void manual_page(const struct catalog *catalog, struct text *out);
void manual_options(const struct catalog *catalog, struct text *out);
void manual_completion(const struct catalog *catalog, struct text *out);

#endif
