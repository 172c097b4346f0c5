// What a line of a log can be a sign of, and the words that show it.
#pragma once

#include "record/findings.h"

// Where two signs are on one line, the first in this list counts.
enum sign {
    SIGN_DUPLICATE_DEVICE,
    SIGN_BAD_ORDINAL,
    SIGN_FENCED_DEVICE,
    SIGN_NO_GPU,
    SIGN_NO_DRIVER,
    SIGN_MIXED_DRIVER,
    SIGN_NO_FABRIC_MANAGER,
    SIGN_NO_MULTICAST,
    SIGN_NO_KERNEL_IMAGE,
    SIGN_DEVICE_BUSY,
    SIGN_NO_GAUDI,
    SIGN_GAUDI_PORT_DOWN,
    SIGN_GPU_FAULT,
    SIGN_DEVICE_MEMORY,
    SIGN_HOST_MEMORY,
    SIGN_MPI_TWICE,
    SIGN_MPI_IN_CHILD,
    SIGN_WRONG_LAUNCHER,
    SIGN_WRONG_RANKS,
    SIGN_NOT_ALLOCATED,
    SIGN_CPU_BINDING,
    SIGN_FORKED,
    SIGN_LOADED_TWICE,
    SIGN_PROGRAM_BUG,
    SIGN_NCCL_MISMATCH,
    SIGN_NO_INTERFACE,
    SIGN_PORT_IN_USE,
    SIGN_FILE_LIMIT,
    SIGN_SMALL_SHM,
    SIGN_MEMLOCK,
    SIGN_NODE_FAILURE,

    SIGN_NCCL_VERSION,
    SIGN_NCCL_NETWORK,
    SIGN_LOCAL_INTERFACE,
    SIGN_UNKNOWN_HOST,
    SIGN_PORT_DOWN,
    SIGN_NO_MPI_THREADS,

    SIGN_KILLED,
    SIGN_CRASHED,
    SIGN_GPU_ERROR,
    SIGN_UNREACHABLE,
    SIGN_RDMA_RETRIES,
    SIGN_NETWORK_ERROR,
    SIGN_MPI_START,
    SIGN_ABSENT_RANK,
    SIGN_FIRST_CALL_TIMEOUT,
    SIGN_CALL_TIMEOUT,
    SIGN_START_TIMEOUT,
    SIGN_TIME_LIMIT,

    SIGN_RDMA_UNUSED,

    SIGN_PEER_GONE,
    SIGN_NCCL_FAILED,
    SIGN_STOPPED,
    SIGN_WORKER_FAILED,

    SIGN_TRACEBACK,
    SIGN_EXCEPTION, // that no other signature knows
    SIGN_UNCAUGHT,  // the same, where PyTorch's hook for uncaught ones has marked it
    SIGN_PLACE,     // of a rank
    SIGN_SEVERAL_HOSTS,
    SIGN_USES_SOCKETS,
    SIGN_TORCHRUN,
    SIGN_DEVICE_COUNT,
    SIGN_VISIBLE_DEVICES,
    SIGN_WRAPPER,
    SIGN_COUNT
};

typedef uint64_t sign_set;
_Static_assert(SIGN_COUNT <= 64, "a sign_set has one bit for each sign");
#define SIGN(name) ((sign_set)1 << SIGN_##name)

// From the strongest. Among signs of one weight, the earliest is the answer.
enum weight {
    WEIGHT_CAUSE,    // ends a job, and follows from nothing else in a log
    WEIGHT_SUSPECT,  // often harmless, and so a cause only beside the failure that it leads to
    WEIGHT_SYMPTOM,  // a failure that may follow from another
    WEIGHT_SLOWDOWN, // the job runs on
    WEIGHT_ECHO,     // only ever follows from another; never the answer
    WEIGHT_DETAIL,   // no error by itself
};

enum blame {
    BLAME_NOBODY,   // it is often seen by the healthy
    BLAME_WRITER,   // those that the line names, and where it names none, whoever wrote it
    BLAME_NAMED,    // only those that the line names
    BLAME_MINORITY, // the hosts whose value is not that of most
};

struct meaning {
    enum weight weight;
    enum finding_id id;
    enum blame blame;
    const char *summary, *fix, *check;
    bool must_differ;   // it counts only if it has two values, or without any, two hosts
    sign_set needs[2];  // and only if the logs have one of each of these sets
    sign_set yields_to; // and none of these
    sign_set not_after; // lines that follow one of these in their log are passed over
    sign_set quotes;    // further lines to show
};
extern const struct meaning meanings[SIGN_COUNT];

// phrase.h has the notation. Each needs a run of this many plain characters.
enum { SHORTEST_KEY = 7 };
struct signature {
    enum sign sign;
    const char *pattern;
};
extern const struct signature signatures[];
extern const int signature_count;
