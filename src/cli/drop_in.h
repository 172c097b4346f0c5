// Called by the name of one of nccl-tests' programs, ddpbench takes that program's defaults and
// environment variables.
#ifndef CLI_DROP_IN_H
#define CLI_DROP_IN_H

#include "cli/options.h"

enum { DROP_IN_WORDS = 9 };

// The options that the name implies, as words of a command line; false for any other name.
bool drop_in_defaults(const struct catalog *catalog, const char *program,
                      char words[DROP_IN_WORDS][64]);

// Says in `why` what is wrong with a variable.
void drop_in_read_environment(struct options *options, struct text *why);

#endif
