/* The blocking calls that move data: each is described to run_exchange, which calls back. */
#include "exchange.h"

#define SPREAD(buffer) (buffer).data, (buffer).count, (buffer).type

static struct exchange exchange_of(enum function function, int (*call)(const struct exchange *),
                                   const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                                   void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
                                   MPI_Comm comm)
{
    return (struct exchange){.function = function,
                             .call = call,
                             .send = {(void *)sendbuf, sendcount, sendtype},
                             .receive = {recvbuf, recvcount, recvtype},
                             .comm = comm,
                             .root = root};
}

static int reduction(enum function function, int (*call)(const struct exchange *),
                     const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op,
                     int root, MPI_Comm comm)
{
    struct exchange exchange =
        exchange_of(function, call, sendbuf, count, type, recvbuf, count, type, root, comm);
    exchange.op = &op;
    return run_exchange(exchange);
}

static int allreduce(const struct exchange *e)
{
    return PMPI_Allreduce(e->send.data, SPREAD(e->receive), *e->op, e->comm);
}

SHIM_EXPORT int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                              MPI_Op op, MPI_Comm comm)
{
    return reduction(IN_ALLREDUCE, allreduce, sendbuf, recvbuf, count, datatype, op, 0, comm);
}

static int reduce_scatter(const struct exchange *e)
{
    return PMPI_Reduce_scatter_block(e->send.data, SPREAD(e->receive), *e->op, e->comm);
}

SHIM_EXPORT int MPI_Reduce_scatter_block(const void *sendbuf, void *recvbuf, int recvcount,
                                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    return reduction(IN_REDUCE_SCATTER_BLOCK, reduce_scatter, sendbuf, recvbuf, recvcount, datatype,
                     op, 0, comm);
}

static int reduce(const struct exchange *e)
{
    return PMPI_Reduce(e->send.data, SPREAD(e->receive), *e->op, e->root, e->comm);
}

SHIM_EXPORT int MPI_Reduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype,
                           MPI_Op op, int root, MPI_Comm comm)
{
    return reduction(IN_REDUCE, reduce, sendbuf, recvbuf, count, datatype, op, root, comm);
}

static int broadcast(const struct exchange *e)
{
    return PMPI_Bcast(SPREAD(e->send.data == MPI_IN_PLACE ? e->receive : e->send), e->root,
                      e->comm);
}

SHIM_EXPORT int MPI_Bcast(void *buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm)
{
    return run_exchange(exchange_of(IN_BCAST, broadcast, MPI_IN_PLACE, count, datatype, buffer,
                                    count, datatype, root, comm));
}

static int allgather(const struct exchange *e)
{
    return PMPI_Allgather(SPREAD(e->send), SPREAD(e->receive), e->comm);
}

SHIM_EXPORT int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                              void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return run_exchange(exchange_of(IN_ALLGATHER, allgather, sendbuf, sendcount, sendtype, recvbuf,
                                    recvcount, recvtype, 0, comm));
}

static int alltoall(const struct exchange *e)
{
    return PMPI_Alltoall(SPREAD(e->send), SPREAD(e->receive), e->comm);
}

SHIM_EXPORT int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                             void *recvbuf, int recvcount, MPI_Datatype recvtype, MPI_Comm comm)
{
    return run_exchange(exchange_of(IN_ALLTOALL, alltoall, sendbuf, sendcount, sendtype, recvbuf,
                                    recvcount, recvtype, 0, comm));
}

static int gather(const struct exchange *e)
{
    return PMPI_Gather(SPREAD(e->send), SPREAD(e->receive), e->root, e->comm);
}

SHIM_EXPORT int MPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
                           int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    return run_exchange(exchange_of(IN_GATHER, gather, sendbuf, sendcount, sendtype, recvbuf,
                                    recvcount, recvtype, root, comm));
}

static int scatter(const struct exchange *e)
{
    return PMPI_Scatter(SPREAD(e->send), SPREAD(e->receive), e->root, e->comm);
}

SHIM_EXPORT int MPI_Scatter(const void *sendbuf, int sendcount, MPI_Datatype sendtype,
                            void *recvbuf, int recvcount, MPI_Datatype recvtype, int root,
                            MPI_Comm comm)
{
    return run_exchange(exchange_of(IN_SCATTER, scatter, sendbuf, sendcount, sendtype, recvbuf,
                                    recvcount, recvtype, root, comm));
}

static int sendrecv(const struct exchange *e)
{
    if (e->send.data == MPI_IN_PLACE)
        return PMPI_Sendrecv_replace(SPREAD(e->receive), e->destination, e->send_tag, e->source,
                                     e->receive_tag, e->comm, e->status);
    return PMPI_Sendrecv(SPREAD(e->send), e->destination, e->send_tag, SPREAD(e->receive),
                         e->source, e->receive_tag, e->comm, e->status);
}

static int pairwise(enum function function, struct buffer send, int dest, int sendtag,
                    struct buffer receive, int source, int recvtag, MPI_Comm comm,
                    MPI_Status *status)
{
    return run_exchange((struct exchange){
        function, sendrecv, send, receive, comm, .destination = dest, .send_tag = sendtag,
        .source = source, .receive_tag = recvtag, .status = status});
}

SHIM_EXPORT int MPI_Sendrecv(const void *sendbuf, int sendcount, MPI_Datatype sendtype, int dest,
                             int sendtag, void *recvbuf, int recvcount, MPI_Datatype recvtype,
                             int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    return pairwise(IN_SENDRECV, (struct buffer){(void *)sendbuf, sendcount, sendtype}, dest,
                    sendtag, (struct buffer){recvbuf, recvcount, recvtype}, source, recvtag, comm,
                    status);
}

SHIM_EXPORT int MPI_Sendrecv_replace(void *buf, int count, MPI_Datatype datatype, int dest,
                                     int sendtag, int source, int recvtag, MPI_Comm comm,
                                     MPI_Status *status)
{
    return pairwise(IN_SENDRECV_REPLACE, (struct buffer){MPI_IN_PLACE, count, datatype}, dest,
                    sendtag, (struct buffer){buf, count, datatype}, source, recvtag, comm, status);
}
