// Groups: each thread collects calls, and launches them at the outermost end. An objection is the
// text of a misuse, for the front end to give its own code; NULL if there is none.
#ifndef SIM_GROUP_H
#define SIM_GROUP_H

#include "engine/operation.h"

void group_open(void);
bool group_is_open(void);
// The calls that wait for the end of the group.
size_t group_calls(void);

// Launches the operation now, or at the end of the group. Returns an objection.
const char *group_submit(struct team *team, struct sim_stream *stream,
                         const struct operation *operation);
// Makes a front end's error, which is any result but 0, fail the open group too. Returns it.
int group_note(int result);
// The outermost end launches everything, or nothing after an error or with an objection. It
// returns the first error that was noted.
int group_close(const char **objection);

#endif
