// How watchdogs talk once the job has stopped: point to point, with deadlines, never blocking.
// A rank that is pinged joins in and pings its own neighbours, so the exchange reaches everyone who
// can be reached. A request from each recorder spreads the same way, and states go back along
// the path that it took. So they get round cut links, and no rank talks to more than a few.
#pragma once

#include "job/rank_state.h"

#include <mpi.h>

// How long a neighbour has to answer.
#define PROBE_SECONDS 2.5

struct channel {
    MPI_Comm comm; // carries nothing else from rank to rank
    int rank, size, backup;
};

enum { RECORDERS = 2 }; // the reporter, then the backup

// What an exchange holds is never freed: its sends may still be reading it when the process ends.
struct exchange {
    struct channel channel;
    struct rank_state own;
    struct rank_state **kept; // by rank; NULL until one arrives, as most do only on the recorders
    int state_count;
    int next_hop[RECORDERS]; // the neighbour that brought its request; NONE until one has
    double opened_at;
    bool has_sent_state;
};

bool exchange_has_begun(const struct channel *channel);

// Pings the neighbours.
struct exchange *exchange_open(const struct channel *channel, const struct rank_state *own);

// Answers pings, notes answers, and keeps or passes on requests and states.
void exchange_listen(struct exchange *exchange);

bool exchange_all_answered(const struct exchange *exchange);
void exchange_send_state(struct exchange *exchange);

// Whether a rank that comes before this one in the line of succession has answered.
bool exchange_has_predecessor(const struct exchange *exchange);

// One for each rank, present or not: only for the rank that reports. The caller frees them.
struct rank_state *exchange_states(const struct exchange *exchange);
