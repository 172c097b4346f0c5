#include "engine/request.h"

#include "core/memory.h"

const struct layout *layout_of(enum operation_kind kind)
{
    static const struct layout layouts[OPERATION_KINDS] = {
        [OPERATION_SEND] = {"send", {EVERY_RANK}, {NO_RANK}},
        [OPERATION_RECEIVE] = {"receive", {NO_RANK}, {EVERY_RANK}},
        [OPERATION_ALLREDUCE] = {"allreduce", {EVERY_RANK}, {EVERY_RANK}, .reduces = true},
        [OPERATION_ALLGATHER] = {"allgather", {EVERY_RANK}, {EVERY_RANK, .is_array = true}},
        [OPERATION_REDUCE_SCATTER] = {"reducescatter",
                                      {EVERY_RANK, .is_array = true},
                                      {EVERY_RANK},
                                      .reduces = true},
        [OPERATION_BROADCAST] = {"broadcast", {ROOT_ONLY}, {EVERY_RANK}},
        [OPERATION_REDUCE] = {"reduce", {EVERY_RANK}, {ROOT_ONLY}, .reduces = true},
        [OPERATION_ALLTOALL] = {"alltoall",
                                {EVERY_RANK, .is_array = true},
                                {EVERY_RANK, .is_array = true}},
        [OPERATION_GATHER] = {"gather", {EVERY_RANK}, {ROOT_ONLY, .is_array = true}},
        [OPERATION_SCATTER] = {"scatter", {ROOT_ONLY, .is_array = true}, {EVERY_RANK}},
    };
    return &layouts[kind];
}

bool ranges_overlap(const void *first, uint64_t first_bytes, const void *second,
                    uint64_t second_bytes)
{
    uintptr_t a = (uintptr_t)first;
    uintptr_t b = (uintptr_t)second;
    return first && second && a < b + second_bytes && b < a + first_bytes;
}

static uint64_t bytes_of(struct side side, const struct team *team,
                         const struct operation *operation)
{
    if (side.holder == NO_RANK)
        return 0;
    return share_bytes(operation) * (side.is_array ? (uint64_t)team->size : 1);
}

static bool holds(struct side side, const struct team *team, const struct operation *operation)
{
    return side.holder == EVERY_RANK || (side.holder == ROOT_ONLY && team->rank == operation->peer);
}

static const char *find_buffers(const struct team *team, const struct request *request,
                                struct operation *operation)
{
    const struct layout *layout = layout_of(operation->kind);
    if (holds(layout->input, team, operation)) {
        operation->input = sim_memory_view(team->device, request->input, operation->input_bytes);
        if (!operation->input)
            return "the send buffer is not inside one allocation of the communicator's device";
    }
    if (holds(layout->output, team, operation)) {
        uint64_t bytes = operation->output_bytes;
        operation->output = sim_memory_view(team->device, request->output, bytes);
        if (!operation->output)
            return "the receive buffer is not inside one allocation of the communicator's device";
        operation->room_after_output =
            sim_memory_view(team->device, request->output, bytes + element_size(operation->type));
    }
    return NULL;
}

static const char *objection_to_placement(const struct team *team,
                                          const struct operation *operation)
{
    const struct layout *layout = layout_of(operation->kind);
    uintptr_t input = (uintptr_t)operation->input;
    uintptr_t output = (uintptr_t)operation->output;
    if (layout->reduces && (input | output) % element_size(operation->type) != 0)
        return "a buffer is not aligned to its elements";
    if (!ranges_overlap(operation->input, operation->input_bytes, operation->output,
                        operation->output_bytes))
        return NULL;
    if (layout->input.is_array && layout->output.is_array)
        return "the buffers overlap, and this collective is never in place";
    // In place, the smaller buffer is this rank's own share of the larger.
    uint64_t own_share = (uint64_t)team->rank * share_bytes(operation);
    input += layout->input.is_array ? own_share : 0;
    output += layout->output.is_array ? own_share : 0;
    return input == output ? NULL : "the buffers overlap, but not exactly in place";
}

const char *operation_from(const struct team *team, const struct request *request,
                           struct operation *operation)
{
    *operation = (struct operation){.function = request->function,
                                    .kind = request->kind,
                                    .type = request->type,
                                    .op = request->op,
                                    .count = request->count,
                                    .peer = request->peer};
    if ((unsigned)request->type >= TYPE_COUNT)
        return "invalid type";
    if ((unsigned)request->op >= REDUCE_COUNT)
        return "invalid reduction operation";
    if (request->peer < 0 || request->peer >= team->size)
        return is_collective(operation) ? "invalid root" : "invalid peer";
    if (request->count > SIZE_MAX / 2 / element_size(request->type) / (size_t)team->size)
        return "the count overflows";
    if (request->count == 0)
        return NULL;
    const struct layout *layout = layout_of(request->kind);
    operation->input_bytes = bytes_of(layout->input, team, operation);
    operation->output_bytes = bytes_of(layout->output, team, operation);
    const char *objection = find_buffers(team, request, operation);
    return objection ? objection : objection_to_placement(team, operation);
}

void operation_draw_faults(const struct team *team, struct operation *operation,
                           enum sim_occasion occasion)
{
    bool collective = is_collective(operation);
    operation->effects = sim_faults_for(&(struct sim_call){
        .function = operation->function,
        .bytes = operation_bytes(operation),
        .peers = collective ? team->others : &team->peers[operation->peer],
        .peer_count = collective ? team->size - 1 : 1,
        .occasion = occasion,
    });
}
