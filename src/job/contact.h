// How one rank reaches another over TCP, without MPI, and what came of trying.
#pragma once

#include "record/record.h"

enum { MOST_ADDRESSES = 4, MOST_TCP_PROBES = 4 };

// The IPv4 addresses that MPI would use between nodes; once it is open, the library under test.
struct addresses {
    uint32_t ips[MOST_ADDRESSES];  // 0 after the last
    uint16_t mtus[MOST_ADDRESSES]; // 0 if unknown
    bool carry_data;               // it is known to move its data over TCP
    bool need_any_port;            // and no setting holds it to a range of ports
};

// Small, since it must get through where large packets do not.
struct contact {
    uint64_t secret;
    struct addresses addresses;
    uint16_t port; // 0 if the rank does not listen
};

// Each says more than those before it.
enum reach {
    REACH_NOT_TRIED,
    REACH_NOTHING,
    REACH_REJECTION,
    REACH_KERNEL, // which accepts connections for a stopped process too
    REACH_RANK,
    REACH_SMALL_ONLY,
};

struct tcp_probe {
    int ranks[2]; // from, to
    uint32_t ips[2];
    uint16_t mtus[2], port;
    bool is_unheard; // its ping over MPI went unanswered
    enum reach reach;
    int error;             // the errno of a rejection
    int lost_bytes;        // the size that did not pass; half of it did
    char host[HOST_BYTES]; // of the rank that answered
};

// The places, in `own` and `theirs`, of the two addresses that share the longest prefix. False if
// there are none. Host names would need a resolver, which can hang.
static inline bool nearest_addresses(const struct addresses *own, const struct addresses *theirs,
                                     int places[2])
{
    int longest = NONE;
    for (int i = 0; i < MOST_ADDRESSES && theirs->ips[i]; i++) {
        bool is_own = false; // and so it would lead back to this node
        for (int k = 0; k < MOST_ADDRESSES; k++)
            is_own |= own->ips[k] == theirs->ips[i];
        for (int k = 0; !is_own && k < MOST_ADDRESSES && own->ips[k]; k++) {
            int bits = __builtin_clz(own->ips[k] ^ theirs->ips[i]);
            if (bits > longest) {
                longest = bits;
                places[0] = k;
                places[1] = i;
            }
        }
    }
    return longest != NONE;
}
