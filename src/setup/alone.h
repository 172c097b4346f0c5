// `ddpbench doctor` without a launcher: the rules see one rank for each device of this node.
#ifndef SETUP_ALONE_H
#define SETUP_ALONE_H

#include "setup/setup.h"

// Never starts MPI. Returns whether a launch would get as far as the tests.
bool setup_check_alone(struct setup *setup);
// False if the stream failed.
bool setup_print_launch_line(const struct setup *setup, FILE *out);

#endif
