/* The grammar of DDPSHIM_FAULT: "kind:key=value,...;kind:...". */
#ifndef DDPSHIM_RULES_H
#define DDPSHIM_RULES_H

#include "shim.h"

#include <stdint.h>

enum kind {
    FAULT_FLIP,
    FAULT_STALE,
    FAULT_REPLAY,
    FAULT_SHORT,
    FAULT_SWAP,
    FAULT_NAN,
    FAULT_OVERRUN,
    FAULT_UNDERRUN,
    FAULT_CLOBBER,
    FAULT_SEND_FLIP,
    FAULT_DROP,
    FAULT_DUPLICATE,
    FAULT_NO_WAIT,
    FAULT_ERROR,
    FAULT_DELAY,
    FAULT_STOP,
    FAULT_STALL,
    FAULT_EXHAUST,
    FAULT_KILL,
    FAULT_SEGV,
    KIND_COUNT
};

/* A set of kinds, or of functions. */
typedef unsigned bit_set;
#define BIT(member) (1U << (member))

enum { MAX_RULES = 16, ANY = -1 };

struct rule {
    enum kind kind;
    bit_set functions;
    int64_t rank, peer;
    int64_t min_bytes, max_bytes;
    MPI_Datatype type; /* MPI_DATATYPE_NULL for any */
    MPI_Op op;         /* MPI_OP_NULL for any */
    int64_t call, from, every;
    int64_t delay_us;
};

/* Returns how many rules there are, and ends the process if one is malformed. */
size_t parse_rules(const char *text, struct rule rules[MAX_RULES]);

#endif
