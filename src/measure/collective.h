// A collective is a small descriptor: its buffers, their contents, and its bandwidth formula.
#pragma once

#include "backend/transport.h"

// One kind of call, to be made some number of times, each time on fresh data.
struct trial {
    const struct collective *collective;
    struct comm *comm; // NULL on a rank that sits this one out
    enum dtype dtype;
    enum op op;
    bool in_place;
    int root;                           // or the sender, in a transfer
    int partner;                        // the other world rank, if only two take part; else NONE
    int peer;                           // that rank within `comm`, in a transfer
    uint64_t count;                     // as the library's call takes it
    unsigned send_shift, receive_shift; // elements by which the buffers are misaligned
    bool checks_input;                  // that it survives the call
    bool is_untimed;                    // so its row counts all calls, and has no figures
    bool waits_for_each;                // the stream is drained after every launch
    bool meets_after_each;              // and then all ranks meet
    bool is_swept;                      // so waiting does not make it a barrier
    uint32_t aggregated;                // calls that are launched together; 0 is as 1
    int64_t graph_launches;             // of each timed batch; 0 for plain calls
    uint64_t seed;
    // For a transfer: turns it to another partner, or NONE. Direction 0 is from the lower rank.
    void (*aim)(struct trial *trial, int partner, int direction);
    const void *aim_context;
};

static inline uint32_t trial_launch_calls(const struct trial *trial)
{
    return trial->aggregated > 1 ? trial->aggregated : 1;
}

// A stretch of a buffer, and what belongs there.
struct stretch {
    struct pattern pattern;
    uint64_t at;    // in the buffer
    uint64_t first; // in the pattern
    uint64_t count;
};

// Gives stretch number `index` of this rank's buffer, or false if there are no more.
typedef bool contents(const struct trial *trial, uint64_t call, int index, struct stretch *stretch);

struct collective {
    const char *name;
    const char *program; // of nccl-tests
    enum call_kind kind;
    bool reduces, has_root;
    bool sends_shares, receives_shares; // that buffer holds `count` for each rank, and not once
    bool has_common_output;             // every rank gets the same
    contents *input, *output;           // NULL for no data
    double (*bus_factor)(int ranks);
    // For a library without the call: writes up to two messages for each rank, and counts them.
    int (*compose)(const struct comm *comm, const struct call *call, struct message *messages);
};

// Those that --collective can name. Each is defined in a file of its own, in collectives/.
#define EACH_COLLECTIVE(X) \
    X(allreduce)           \
    X(allgather)           \
    X(reducescatter)       \
    X(broadcast)           \
    X(reduce)              \
    X(alltoall)            \
    X(sendrecv)            \
    X(gather)              \
    X(scatter)

#define DECLARE_COLLECTIVE(name) extern const struct collective name##_collective;
EACH_COLLECTIVE(DECLARE_COLLECTIVE)

extern const struct collective *const collectives[];
extern const int collective_count;

// The count for a size in bytes, and back, as nccl-tests defines them.
uint64_t collective_count_for(const struct trial *trial, uint64_t bytes, int ranks);
uint64_t collective_bytes(const struct trial *trial, int ranks);

// For the descriptors.
contents reduction_input, reduction_output, root_input, own_input;
contents own_share, all_shares; // of one array; if there is a root, only it has them all

// `shares` times the trial's count, from share number `first` of what `source` sends.
struct stretch moved_data(const struct trial *trial, uint64_t call, int source, int first,
                          int shares);

static inline bool is_root(const struct trial *trial)
{
    return trial->comm->rank == trial->root;
}

// Share number `share` of one of the call's buffers.
struct message message_to(int peer, const struct call *call, int share);
struct message message_from(int peer, const struct call *call, int share);

double bus_factor_of_one(int ranks);
double bus_factor_of_shares(int ranks); // a rank's own share does not travel
