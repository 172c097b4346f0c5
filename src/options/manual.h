// The man page and the bash completion, from the table of options.
#ifndef OPTIONS_MANUAL_H
#define OPTIONS_MANUAL_H

#include "options/options.h"

void manual_page(const struct catalog *catalog, struct text *out);
void manual_completion(const struct catalog *catalog, struct text *out);

#endif
