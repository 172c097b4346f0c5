#include "job/mpi_library.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/numbers.h"

#include <string.h>

static const size_t LARGEST_MESSAGE = 1024 * MIB; // MPI counts in int

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Testall completes
bool mpi_await(MPI_Request *requests, int count, struct error *error)
{
    MPI_Status statuses[2];
    struct backoff backoff = backoff_start();
    for (int done = 0;; backoff_pause(&backoff)) {
        // Open MPI advances a non-blocking collective only on every few polls.
        for (int poll = 0; poll < 8 && !done; poll++)
            if (!CHECK_MPI(error, MPI_Testall, count, requests, &done, statuses))
                return false;
        if (done)
            return true;
    }
}

bool tree_copy(MPI_Comm comm, enum direction way, int peer, void *data, size_t bytes,
               struct error *error)
{
    bool ok = true;
    for (size_t at = 0; ok && at < bytes; at += LARGEST_MESSAGE) {
        MPI_Request request;
        char *piece = (char *)data + at;
        int size = (int)lesser_of(bytes - at, LARGEST_MESSAGE);
        ok = way == SEND_TO ? CHECK_MPI(error, MPI_Isend, piece, size, MPI_BYTE, peer, TREE_TAG,
                                        comm, &request)
                            : CHECK_MPI(error, MPI_Irecv, piece, size, MPI_BYTE, peer, TREE_TAG,
                                        comm, &request);
        ok = ok && mpi_await(&request, 1, error);
    }
    return ok;
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

// A rank and its descendants are `count` ranks in a row. Its children are 1, 2, 4... further on.
struct subtree {
    int rank, size;
    int parent; // the rank itself at the root
    int count;
};

static bool find_subtree(MPI_Comm comm, int root, struct subtree *tree, struct error *error)
{
    if (!CHECK_MPI(error, MPI_Comm_rank, comm, &tree->rank) ||
        !CHECK_MPI(error, MPI_Comm_size, comm, &tree->size))
        return false;
    int place = (int)(((int64_t)tree->rank - root + tree->size) % tree->size);
    int lowest_bit = place & -place, rest = tree->size - place;
    tree->parent = (int)(((int64_t)tree->rank - lowest_bit + tree->size) % tree->size);
    tree->count = place > 0 && lowest_bit < rest ? lowest_bit : rest;
    return true;
}

static bool is_root(const struct subtree *tree)
{
    return tree->parent == tree->rank;
}

static int child_at(const struct subtree *tree, int64_t distance)
{
    return (int)((tree->rank + distance) % tree->size);
}

// 0 for a leaf.
static int64_t farthest_child(const struct subtree *tree)
{
    return tree->count > 1 ? INT64_C(1) << (31 - __builtin_clz((unsigned)tree->count - 1)) : 0;
}

static size_t ranks_under_child(const struct subtree *tree, int64_t distance)
{
    return lesser_of((uint64_t)distance, (uint64_t)(tree->count - distance));
}

bool tree_broadcast(MPI_Comm comm, int root, void *data, size_t bytes, struct error *error)
{
    struct subtree tree;
    if (!find_subtree(comm, root, &tree, error))
        return false;
    bool ok = is_root(&tree) || tree_copy(comm, RECEIVE_FROM, tree.parent, data, bytes, error);
    for (int64_t distance = farthest_child(&tree); ok && distance > 0; distance /= 2)
        ok = tree_copy(comm, SEND_TO, child_at(&tree, distance), data, bytes, error);
    return ok;
}

bool tree_gather(MPI_Comm comm, const void *mine, void *all, size_t bytes, struct error *error)
{
    struct subtree tree;
    if (!find_subtree(comm, 0, &tree, error))
        return false;
    char *held = is_root(&tree) ? all : alloc_array((size_t)tree.count, bytes);
    memcpy(held, mine, bytes);
    bool ok = true;
    for (int64_t distance = 1; ok && distance < tree.count; distance *= 2)
        ok = tree_copy(comm, RECEIVE_FROM, child_at(&tree, distance),
                       held + (size_t)distance * bytes, ranks_under_child(&tree, distance) * bytes,
                       error);
    if (!is_root(&tree)) {
        ok = ok && tree_copy(comm, SEND_TO, tree.parent, held, (size_t)tree.count * bytes, error);
        free(held);
    }
    return ok;
}

bool tree_scatter(MPI_Comm comm, const void *all, void *mine, size_t bytes, struct error *error)
{
    struct subtree tree;
    if (!find_subtree(comm, 0, &tree, error))
        return false;
    char *received = is_root(&tree) ? NULL : alloc_array((size_t)tree.count, bytes);
    bool ok = !received || tree_copy(comm, RECEIVE_FROM, tree.parent, received,
                                     (size_t)tree.count * bytes, error);
    char *held = received ? received : (char *)all;
    for (int64_t distance = farthest_child(&tree); ok && distance > 0; distance /= 2)
        ok = tree_copy(comm, SEND_TO, child_at(&tree, distance), held + (size_t)distance * bytes,
                       ranks_under_child(&tree, distance) * bytes, error);
    memcpy(mine, held, bytes);
    free(received);
    return ok;
}
