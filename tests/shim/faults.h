/* Decides which faults strike a call, and carries out those that need no buffer. */
#ifndef DDPSHIM_FAULTS_H
#define DDPSHIM_FAULTS_H

#include "rules.h"

struct call {
    enum function function;
    size_t bytes;
    MPI_Datatype type;
    MPI_Op op;
    int destination, source; /* world ranks; negative where there is none */
};

struct faults {
    /* Kinds with a rule for calls like this one. All ranks of a collective find the same set. */
    bit_set armed;
    /* Kinds that strike this very call on this rank. */
    bit_set due;
};

struct call call_without_data(enum function function);

/* Counts the call and serves any delay, stop or stall. False if the call is to fail. */
bool begin_call(struct call call, struct faults *faults);

#endif
