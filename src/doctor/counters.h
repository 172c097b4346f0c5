// The error counters of network ports, and what their growth during a run means.
#pragma once

#include "record/record.h"

enum { PORT_NAME_BYTES = 22, PORT_COUNTERS = 8, MOST_COUNTER_CHANGES = 8 };

struct port_counter {
    const char *file; // in the folder of an RDMA port or of an interface
    int bits;         // it sticks once they are all set
    int limit;        // the growth that a healthy link may show
    double window_s;  // in this time; a shorter run is allowed as much
    enum finding_id finding;
};
extern const struct port_counter port_counters[PORT_COUNTERS];

// What a rank's traffic would take a port for.
enum port_use { USED_FOR_RDMA = 1, USED_FOR_TCP = 2 };

struct port_reading {
    char port[PORT_NAME_BYTES]; // or interface
    unsigned uses;
    int64_t values[PORT_COUNTERS]; // NONE where there is no such counter
};

// The gravest last.
enum growth_kind { GROWTH_WITHIN_LIMIT, GROWTH_UNKNOWN, GROWTH_PAST_LIMIT };

struct counter_change {
    char port[PORT_NAME_BYTES];
    uint8_t counter, uses;
    bool is_full; // so it may have grown by more
    enum growth_kind kind;
    int64_t growth;
};

// Every counter that did not plainly stand still. Of too many, the gravest are kept.
struct port_errors {
    unsigned read_uses; // those for which any counter could be read
    int count;
    double seconds;
    struct counter_change changes[MOST_COUNTER_CHANGES];
};

// Adds what became of one port's counters in `errors->seconds`.
void port_errors_compare(struct port_errors *errors, const struct port_reading *before,
                         const struct port_reading *after);

// Keeps one change for each counter of each port.
void port_errors_add(struct port_errors *errors, const struct counter_change *change);
