// What one replay test does in one type: its workloads, and the distinct calls that they are made
// of. Everything here is local, and gives the same on every rank.
#ifndef SUITE_REPLAY_SCRIPT_H
#define SUITE_REPLAY_SCRIPT_H

#include "measure/measure.h"
#include "suite/replay/model/tally.h"

// All the calls of one collective and size. They make one row of results.
struct call_class {
    struct planned_call call;
    struct trial trial;
    struct outcome outcome;
    struct pace pace; // of the last of them
};

struct act {
    struct workload_key key;
    struct plan plan;
};

struct script {
    struct act acts[MOST_LISTED_NUMBERS]; // one for each bucket size
    int act_count;
    struct call_class *classes;
    int class_count;
};

// False if the options do not ask for this test in this type. Free the script either way.
bool script_write(struct script *script, const struct session *session, enum test_id test,
                  enum dtype dtype);
void script_free(struct script *script);

struct call_class *script_class(const struct script *script, const struct planned_call *call);

// The call of this act that needs the most memory.
const struct call_class *script_hungriest(const struct script *script,
                                          const struct session *session, const struct act *act);

#endif
