// Idle TCP connections that join the ranks in a tree. The kernel closes those of a process that
// dies, and never those of one that is stopped or cut off, so its neighbours can tell the two
// apart. A few messages also spread along them, without MPI, which may not outlive a peer.
// In a job across nodes, the listener then stays open for hang/prober.c.
#pragma once

#include "job/rank_state.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdatomic.h>

enum { MOST_LIFELINES = 34 }; // a parent, the backup, and a child for each bit
enum { MOST_PROBERS = 8 };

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
    uint64_t secret;
    uint16_t port;
    int listener;             // while there is a port
    atomic_bool takes_probes; // from then on those three stay as they are
    // The watchdog's.
    struct pollfd probers[MOST_PROBERS]; // the connections of probes, which are never read
    int prober_count;
    struct news news;
    bool has_said_goodbye;
    // The signal handler's.
    const char *_Atomic fatal_signal;
};

// To be tied, a parent listens, its children call, it answers, and they confirm. All ranks finish
// each step before any begins the next. A step that fails leaves the run without that lifeline.
void lifelines_listen(struct lifelines *lifelines, bool to_other_nodes);
struct contact lifelines_contact(const struct lifelines *lifelines, const struct addresses *own);
// Gives what lifelines_confirm() takes. Without `own` addresses, it calls on the loopback.
int lifelines_call(const struct lifelines *lifelines, const struct contact *parent,
                   const struct addresses *own);
void lifelines_answer(struct lifelines *lifelines, bool takes_probes);
bool lifelines_confirm(struct lifelines *lifelines, int call, uint64_t secret);

// Has lifelines_hear() greet whoever connects, if there is a listener.
void lifelines_take_probes(struct lifelines *lifelines);
// For the one who has connected: whether that greeting is what has arrived.
bool lifelines_read_greeting(int socket, uint64_t secret, char host[HOST_BYTES]);

// Once the watchdog has stopped.
void lifelines_close(struct lifelines *lifelines);

// Safe in a signal handler.
void lifelines_tell_crash(struct lifelines *lifelines, const char *signal);

// The rest is for the watchdog. This one fills up to MOST_LIFELINES, and returns how many.
int lifelines_pollfds(const struct lifelines *lifelines, struct pollfd *pollfds);

// Takes in what has arrived, and passes it on.
const struct news *lifelines_hear(struct lifelines *lifelines);

// From now on the end of this process is no loss.
void lifelines_say_goodbye(struct lifelines *lifelines);

// Tells the others to leave the reports, and the end of the job, to this rank.
void lifelines_tell_reporting(struct lifelines *lifelines, enum exit_code exit_code);
