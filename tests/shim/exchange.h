/* The one path of every blocking call that moves data. */
#ifndef DDPSHIM_EXCHANGE_H
#define DDPSHIM_EXCHANGE_H

#include "shim.h"

struct buffer {
    void *data; /* or MPI_IN_PLACE */
    int count;
    MPI_Datatype type;
};

struct exchange {
    enum function function;
    /* Makes the real call. The buffers may have been replaced. */
    int (*call)(const struct exchange *exchange);
    struct buffer send, receive;
    MPI_Comm comm;
    const MPI_Op *op; /* NULL unless it reduces */
    int root;
    int destination, send_tag, source, receive_tag;
    MPI_Status *status;
};

int run_exchange(struct exchange exchange);

#endif
