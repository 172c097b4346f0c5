#include "engine/group.h"

#include "core/support.h"
#include "engine/request.h"

#include <stdlib.h>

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
    int result;
    struct bundle *bundles;
} group;

void group_open(void)
{
    group.depth++;
}

bool group_is_open(void)
{
    return group.depth > 0;
}

size_t group_calls(void)
{
    size_t calls = 0;
    for (const struct bundle *bundle = group.bundles; bundle; bundle = bundle->next)
        calls += bundle->count;
    return calls;
}

int group_note(int result)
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

static bool is_to_self(const struct bundle *bundle, const struct operation *operation)
{
    return !is_collective(operation) && operation->peer == bundle->team->rank;
}

// The calls of a group run at once, so none may write what another uses.
static bool races(const struct bundle *bundle, const struct operation *writer,
                  const struct operation *other)
{
    if (is_to_self(bundle, writer) && is_to_self(bundle, other) && writer->output == other->input)
        return false;
    return ranges_overlap(writer->output, writer->output_bytes, other->input, other->input_bytes) ||
           ranges_overlap(writer->output, writer->output_bytes, other->output, other->output_bytes);
}

static const char *objection_to(const struct bundle *bundle)
{
    int64_t balance = 0;
    for (size_t i = 0; i < bundle->count; i++) {
        const struct operation *operation = &bundle->operations[i];
        if (is_to_self(bundle, operation))
            balance += operation->kind == OPERATION_SEND ? 1 : -1;
        for (size_t other = 0; other < bundle->count; other++)
            if (other != i && races(bundle, operation, &bundle->operations[other]))
                return "one call of the group writes to the buffer of another";
    }
    return balance ? "a send to oneself and its receive must be in the same group" : NULL;
}

static const char *flush(void)
{
    const char *objection = NULL;
    for (const struct bundle *each = group.bundles; each; each = each->next)
        if (!group.result && !objection)
            objection = objection_to(each);
    while (group.bundles) {
        struct bundle *bundle = group.bundles;
        group.bundles = bundle->next;
        if (!group.result && !objection)
            launch_operations(bundle->team, bundle->stream, bundle->operations, bundle->count);
        team_release(bundle->team);
        free(bundle->operations);
        free(bundle);
    }
    group.result = 0;
    return objection;
}

const char *group_submit(struct team *team, struct sim_stream *stream,
                         const struct operation *operation)
{
    struct bundle *bundle = bundle_for(team, stream);
    if (bundle->stream != stream)
        return "a group may use only one stream for each communicator";
    struct operation *grown = reallocarray(bundle->operations, bundle->count + 1, sizeof *grown);
    if (!grown)
        sim_die("cannot hold a group of %zu calls", bundle->count + 1);
    grown[bundle->count++] = *operation;
    bundle->operations = grown;
    return group_is_open() ? NULL : flush();
}

int group_close(const char **objection)
{
    *objection = group_is_open() ? NULL : "no group is open";
    if (*objection || --group.depth > 0)
        return 0;
    int result = group.result;
    *objection = flush();
    return result;
}
