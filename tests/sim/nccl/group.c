// Groups: each thread collects calls, and launches them at the outermost end.
#include "nccl/library.h"

#include <stdlib.h>

// nccl.h leaves out the `void`, so in C it gives these no prototype.
ncclResult_t ncclGroupStart(void);
ncclResult_t ncclGroupEnd(void);

// The calls of a group on one communicator.
struct bundle {
    struct bundle *next;
    struct team *team;
    struct sim_stream *stream;
    struct operation *operations;
    size_t count;
};

static _Thread_local struct {
    int depth;
    ncclResult_t result;
    struct bundle *bundles;
} group;

bool group_is_open(void)
{
    return group.depth > 0;
}

ncclResult_t group_note(ncclResult_t result)
{
    if (group_is_open() && !group.result)
        group.result = result;
    return result;
}

static struct bundle *bundle_for(struct team *team, struct sim_stream *stream)
{
    struct bundle **link = &group.bundles;
    while (*link && (*link)->team != team)
        link = &(*link)->next;
    if (!*link) {
        *link = sim_allocate(sizeof **link);
        **link = (struct bundle){.team = team, .stream = stream};
        team_retain(team);
    }
    return *link;
}

static ncclResult_t check_transfers_to_self(const struct bundle *bundle)
{
    int64_t balance = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        const struct operation *operation = &bundle->operations[i];
        if (!is_collective(operation) && operation->peer == bundle->team->rank)
            balance += operation->kind == OPERATION_SEND ? 1 : -1;
    }
    if (balance == 0)
        return ncclSuccess;
    return library_fail(ncclInvalidUsage,
                        "a send to oneself and its receive must be in the same group");
}

// Launches everything, or nothing after an error.
static ncclResult_t flush(ncclResult_t result)
{
    for (const struct bundle *bundle = group.bundles; bundle && !result; bundle = bundle->next)
        result = check_transfers_to_self(bundle);
    while (group.bundles) {
        struct bundle *bundle = group.bundles;
        group.bundles = bundle->next;
        if (!result)
            launch_operations(bundle->team, bundle->stream, bundle->operations, bundle->count);
        team_release(bundle->team);
        free(bundle->operations);
        free(bundle);
    }
    group.result = ncclSuccess;
    return result;
}

ncclResult_t group_submit(struct team *team, struct sim_stream *stream,
                          const struct operation *operation)
{
    struct bundle *bundle = bundle_for(team, stream);
    if (bundle->stream != stream)
        return library_fail(ncclInvalidUsage,
                            "a group may use only one stream for each communicator");
    struct operation *grown = reallocarray(bundle->operations, bundle->count + 1, sizeof *grown);
    if (!grown)
        sim_die("cannot hold a group of %zu calls", bundle->count + 1);
    grown[bundle->count++] = *operation;
    bundle->operations = grown;
    return group_is_open() ? ncclSuccess : flush(ncclSuccess);
}

ncclResult_t ncclGroupStart(void)
{
    ncclResult_t result = library_enter(__func__);
    if (!result)
        group.depth++;
    return result;
}

ncclResult_t ncclGroupEnd(void)
{
    ncclResult_t result = group_note(library_enter(__func__));
    if (!group_is_open())
        return library_fail(ncclInvalidUsage, "%s: no group is open", __func__);
    return --group.depth > 0 ? result : flush(group.result);
}
