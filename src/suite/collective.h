// A collective is a small descriptor: its buffers, their contents, and its bandwidth formula.
#ifndef SUITE_COLLECTIVE_H
#define SUITE_COLLECTIVE_H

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
    uint64_t count;                     // as the library's call takes it
    unsigned send_shift, receive_shift; // elements by which the buffers are misaligned
    bool checks_input;                  // that it survives the call
    bool waits_for_each;                // the stream is drained after every call
    uint64_t seed;
};

// In elements, and the same on every rank.
struct shape {
    uint64_t send_count, receive_count;
};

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
    bool reduces, has_root;
    enum call_kind (*kind)(const struct trial *trial);
    struct shape (*shape)(const struct trial *trial, int ranks);
    contents *input, *output;
    // The count for a size in bytes, and back, as nccl-tests defines them.
    uint64_t (*count_for)(uint64_t bytes, unsigned element_size, int ranks);
    uint64_t (*bytes_for)(uint64_t count, unsigned element_size, int ranks);
    double (*bus_factor)(int ranks);
};

// Those that --collective can name.
extern const struct collective *const collectives[];
extern const int collective_count;

extern const struct collective allreduce_collective;
extern const struct collective barrier_collective;  // where the library has one
extern const struct collective transfer_collective; // from `root` to its partner

// For a collective whose two buffers each hold `count` elements.
struct shape shape_of_whole_buffers(const struct trial *trial, int ranks);
uint64_t count_of_whole_buffer(uint64_t bytes, unsigned element_size, int ranks);
uint64_t bytes_of_whole_buffer(uint64_t count, unsigned element_size, int ranks);

#endif
