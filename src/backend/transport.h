// What moves the data: communicators and collectives, on a memory's stream.
// A function that returns false has set the error that open() was given.
#pragma once

#include "backend/memory.h"
#include "job/job.h"

enum call_kind {
    CALL_ALLREDUCE,
    CALL_ALLGATHER,
    CALL_REDUCESCATTER,
    CALL_BROADCAST,
    CALL_REDUCE,
    CALL_ALLTOALL,
    CALL_SENDRECV, // to the next rank, and from the one before
    CALL_GATHER,
    CALL_SCATTER,
    CALL_SEND, // one way, to or from `peer`; at most 1 GiB
    CALL_RECEIVE,
    CALL_BARRIER,
    CALL_EXCHANGE, // no library has it, so it is always built from messages
};

// Those that every library has.
enum {
    COMMON_CALLS = 1 << CALL_ALLREDUCE | 1 << CALL_ALLGATHER | 1 << CALL_REDUCESCATTER |
                   1 << CALL_BROADCAST | 1 << CALL_REDUCE | 1 << CALL_SEND | 1 << CALL_RECEIVE
};

// The buffers are laid out as NCCL takes them, and both are valid on every rank. In place, they are
// equal, or the smaller is this rank's share of the larger.
struct call {
    enum call_kind kind;
    const void *send;
    void *receive;
    uint64_t count; // one rank's share, where the collective has shares
    enum dtype dtype;
    enum op op;
    int peer; // or the root
    bool in_place;
};

// One send or receive of an exchange, of the call's count and type.
struct message {
    bool is_send;
    int peer; // may be this rank itself
    void *buffer;
};

#define MESSAGE_AS_CALL(exchange, message)                                          \
    (&(struct call){(message).is_send ? CALL_SEND : CALL_RECEIVE, (message).buffer, \
                    (message).buffer, (exchange)->count, (exchange)->dtype,         \
                    .peer = (message).peer})

// A kind of call, for asking whether the library can make it.
struct call_case {
    enum call_kind kind;
    enum dtype dtype;
    int op; // NONE for data that is only moved
    bool in_place;
    int ranks;
    const char *algorithm; // that its communicator is held to; "" for none
    bool crosses_network;  // if so, whether that is between nodes that NVLink does not join
};

enum comm_purpose {
    PURPOSE_WORLD,
    PURPOSE_GROUP,   // of a split sweep
    PURPOSE_PAIR,    // that repeats a failed call
    PURPOSE_NODE,    // for the links inside one
    PURPOSE_RAIL,    // for the links between nodes, so a single pair should be able to fill one
    PURPOSE_VARIANT, // all ranks, held to one algorithm and protocol
};

enum { RAIL_CHANNELS = 8 }; // NCCL counts on 14 GB/s for each, so these fill 800 Gbit/s

// As nccl-tests' -R numbers them.
enum registration { REGISTER_NOTHING, REGISTER_LOCALLY, REGISTER_SYMMETRICALLY };

enum { MOST_VARIANTS = 36 };

// The algorithms and protocols that the library allows itself on the world. Known on its rank 0.
struct variants {
    struct variant {
        struct method method;
        unsigned calls; // one bit for each kind that can run so
    } list[MOST_VARIANTS];
    int count;
    bool is_one_node; // as the library counts them, so also an NVLink rack
};

// What a library's log has told. Zero is unknown.
struct library_log {
    struct method method;  // of the latest call, and given only once
    int channels_per_peer; // of the latest communicator
};

// The start of each implementation's own state.
struct transport {
    const struct transport_ops *ops;
    struct error *error;
    struct memory *memory;
    char library[96]; // its name and version
    int version;      // as the library numbers it
    // One bit for each kind in `calls` that this version of the library lacks.
    unsigned absent_calls;
    int most_graph_calls; // 0 for no limit
    bool is_loopback;     // set before prepare(): ranks of one node are to talk through its NICs
    bool has_one_address; // every communicator would start at the same, so no two can at once
    char status_address[HOST_BYTES]; // for ask_status()
    struct variants variants;
};

struct comm {
    struct transport *transport;
    void *handle; // the library's own, if that is a pointer
    int rank, size;
    struct method variant; // empty unless it is held to one
    bool crosses_network;  // known only if it is
};

struct transport_ops {
    uint64_t split_above; // bytes; 0 if no call is ever split
    bool takes_scratch;   // the library allocates up to the size of each call for itself
    // One bit for each call kind.
    unsigned never_in_place;
    unsigned always_in_place; // it takes a single buffer
    unsigned shares_start;    // in place, the result is at the start of the buffer on every rank
    bool is_synchronous;      // a call returns when it is done, and is timed on the host
    bool connects_lazily;     // inside the first call of any size, which then takes far longer
    bool slows_to_worst_peer; // a pair gets only the channels that all of its communicator can
    bool uses_mpi_network;
    bool has_graphs, has_variants, has_loopback;
    const char *load_remedy; // for when open() fails
    const char *log_hint;    // how a user gets its log

    // Local to the rank. NULL on failure.
    struct transport *(*open)(struct memory *memory, struct error *error);
    bool (*close)(struct transport *transport);

    // Collective, before the first communicator. If pairs are to fill their links between nodes, it
    // may set variables to that end, and says so in `note`. Or NULL.
    bool (*prepare)(struct transport *transport, struct job *job, bool widens_pairs,
                    struct text *note);

    // Why this rank cannot make such a call, or NULL if it can.
    const char *(*lacks)(const struct transport *transport, const struct call_case *call);

    // Collective over `group`, which carries the bootstrap and is not kept. NULL on failure.
    struct comm *(*connect)(struct transport *transport, MPI_Comm group, enum comm_purpose purpose,
                            const struct method *variant);
    bool (*disconnect)(struct comm *comm);

    // Like the memory's own, for a library that works best on its own buffers. Or NULL.
    bool (*allocate)(struct transport *transport, uint64_t bytes, void **buffer);
    bool (*release)(struct transport *transport, void *buffer, uint64_t bytes);
    // Collective; holds until the communicator is disconnected. Lowers `how` to what was really
    // done. NULL if the library has no registration.
    bool (*register_buffer)(struct comm *comm, void *buffer, uint64_t bytes,
                            enum registration *how);

    // False once the communicator has failed in the background. NULL if calls are synchronous.
    bool (*is_healthy)(struct comm *comm);

    // NULL where the library keeps no log, or has no view of a stuck job.
    struct library_log (*read_log)(struct transport *transport);
    // A line for each call costs microseconds, so timed calls go without.
    bool (*log_calls)(struct comm *comm, bool is_wanted);
    // Adds a sentence, within 2 s. Called from another thread.
    void (*ask_status)(const char *address, struct text *sentence);

    // One bit for each kind that call() makes. Without theirs, alltoall, sendrecv, gather and
    // scatter
    // are exchanges.
    unsigned calls;
    bool (*call)(struct comm *comm, const struct call *call);
    // The calls between these two are launched as one. Or NULL.
    bool (*begin_group)(struct comm *comm);
    bool (*end_group)(struct comm *comm);
    // Messages that all proceed at once. They come in steps of a send and a receive, or of one
    // alone, in an order that lets a library with a limit take any run of whole steps as one group.
    bool (*exchange)(struct comm *comm, const struct call *call, const struct message *messages,
                     int count);
};

static inline bool transport_has(const struct transport *transport, enum call_kind kind)
{
    return (transport->ops->calls & ~transport->absent_calls) >> kind & 1;
}
