// How watchdogs talk once the job has stopped: point to point, with deadlines, never blocking.
// A rank that is pinged joins in and pings its own neighbours, so the hearing reaches everyone who
// can be reached. A summons from each keeper spreads the same way, and testimonies go back along
// the path that it took. So they get round cut links, and no rank talks to more than a few.
#ifndef JOB_HEARING_H
#define JOB_HEARING_H

#include "record/testimony.h"

#include <mpi.h>

// How long a neighbour has to answer.
#define HEARING_PROBE_SECONDS 2.5

struct channel {
    MPI_Comm comm; // carries nothing else from rank to rank
    int rank, size, deputy;
};

enum { KEEPERS = 2 }; // the reporter, then the deputy

// What a hearing holds is never freed: its sends may still be reading it when the process ends.
struct hearing {
    struct channel channel;
    struct testimony own;
    struct testimony **kept; // by rank; NULL until one arrives, as most do only on the keepers
    int testimony_count;
    int next_hop[KEEPERS]; // the neighbour that brought its summons; NONE until one has
    double opened_at;
    bool has_testified;
};

bool hearing_is_called(const struct channel *channel);

// Pings the neighbours.
struct hearing *hearing_open(const struct channel *channel, const struct testimony *own);

// Answers pings, notes answers, and keeps or passes on summonses and testimonies.
void hearing_listen(struct hearing *hearing);

bool hearing_all_answered(const struct hearing *hearing);
void hearing_testify(struct hearing *hearing);

// Whether a rank that comes before this one in the line of succession has answered.
bool hearing_has_senior(const struct hearing *hearing);

// One for each rank, present or not: only for the rank that reports. The caller frees them.
struct testimony *hearing_testimonies(const struct hearing *hearing);

#endif
