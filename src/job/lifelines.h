// Idle TCP connections that join the ranks in a tree. The kernel closes those of a process that
// dies, and never those of one that is stopped or cut off, so its neighbours can tell the two
// apart. A few messages also spread along them, without MPI, which may not outlive a peer.
#pragma once

#include "job/rank_state.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdatomic.h>

enum { MOST_LIFELINES = 34, MOST_ADDRESSES = 16 }; // a parent, the backup, and a child for each bit

// Where a rank awaits its children, for a moment at start-up.
struct lifeline_address {
    uint64_t secret;
    in_port_t port;
    in_addr_t ips[MOST_ADDRESSES]; // 0 after the last
};

struct lifeline {
    int socket;
    uint64_t secret;
    struct loss peer;
    bool is_closed, is_excused;
};

// What a rank has heard so far.
struct news {
    struct loss loss;
    double lost_at;                  // 0 if no rank is known to be lost
    const struct lifeline *reporter; // leads to another rank that is reporting; or NULL
    enum exit_code exit_code;        // with which that one expects to end the job
};

// Zero, with `own` filled in, is a rank without lifelines.
struct lifelines {
    struct loss own; // its rank is the launcher's until MPI has given one
    struct lifeline all[MOST_LIFELINES];
    atomic_int count;
    // The main thread's.
    struct lifeline_address address;
    int listener; // while there is a port
    // The watchdog's.
    struct news news;
    bool has_said_goodbye;
    // The signal handler's.
    const char *_Atomic fatal_signal;
};

// To be tied, a parent listens, its children call, it answers, and they confirm. All ranks finish
// each step before any begins the next. A step that fails leaves the run without that lifeline.
void lifelines_listen(struct lifelines *lifelines, bool to_other_nodes);
// Gives what lifelines_confirm() takes.
int lifelines_call(const struct lifelines *lifelines, const struct lifeline_address *parent,
                   bool is_local);
void lifelines_answer(struct lifelines *lifelines);
bool lifelines_confirm(struct lifelines *lifelines, int call, uint64_t secret);

// Once the watchdog has stopped.
void lifelines_close(struct lifelines *lifelines);

// Safe in a signal handler.
void lifelines_tell_crash(struct lifelines *lifelines, const char *signal);

// The rest is for the watchdog. This one fills up to MOST_LIFELINES, and returns how many.
int lifelines_wakers(const struct lifelines *lifelines, struct pollfd *wakers);

// Takes in what has arrived, and passes it on.
const struct news *lifelines_hear(struct lifelines *lifelines);

// From now on the end of this process is no loss.
void lifelines_say_goodbye(struct lifelines *lifelines);

// Tells the others to leave the reports, and the end of the job, to this rank.
void lifelines_tell_reporting(struct lifelines *lifelines, enum exit_code exit_code);
