#include "engine/collect.h"

#include "core/support.h"
#include "engine/payload.h"

#include <string.h>

// Up to this many staged bytes, every rank sooner repeats the arithmetic than waits for the others.
enum { SMALL_REDUCTION_BYTES = 128 << 10 };

// A range of a chunk, and where it belongs in a share.
struct piece {
    size_t start;
    size_t length;
    uint64_t offset_in_share;
};

// Of an array, a rank wants only its own share.
static struct piece wanted_piece(const struct team *team, const struct operation *operation,
                                 const struct chunk *chunk)
{
    uint64_t share = share_bytes(operation);
    uint64_t base = layout_of(operation->kind)->input.is_array ? (uint64_t)team->rank * share : 0;
    uint64_t from = sim_max(base, chunk->offset);
    uint64_t to = sim_min(base + share, chunk->offset + chunk->length);
    return from < to ? (struct piece){from - chunk->offset, to - from, from - base}
                     : (struct piece){0};
}

static void copy_piece(const struct team *team, const struct operation *operation,
                       const struct chunk *chunk, struct piece piece)
{
    if (!layout_of(operation->kind)->output.is_array) {
        payload_deliver(operation, team_slot(team, operation->peer, chunk->slots) + piece.start,
                        piece.offset_in_share, piece.length);
        return;
    }
    for (int rank = 0; rank < team->size; rank++)
        payload_deliver(operation, team_slot(team, rank, chunk->slots) + piece.start,
                        (uint64_t)rank * share_bytes(operation) + piece.offset_in_share,
                        piece.length);
}

// As in a ring, each part of the piece is reduced in an order of its own, ending at rank `part`.
static void reduce_part(const struct team *team, const struct operation *operation,
                        const struct chunk *chunk, struct piece piece, int part,
                        unsigned char *results)
{
    size_t size = element_size(operation->type);
    size_t first = piece.length / size * (size_t)part / (size_t)team->size;
    size_t count = piece.length / size * (size_t)(part + 1) / (size_t)team->size - first;
    if (count == 0)
        return;
    unsigned char *total = results + first * size;
    int operands = 0;
    for (int step = 1; step <= team->size; step++) {
        int rank = (part + step) % team->size;
        const unsigned char *operand =
            team_slot(team, rank, chunk->slots) + piece.start + first * size;
        for (int copy = 0; copy < team_offer(team, rank)->copies; copy++) {
            if (operands++ == 0)
                memcpy(total, operand, count * size);
            else
                reduce_into(operation->type, operation->op, total, operand, count);
        }
    }
    if (operands == 0)
        memset(total, 0, count * size);
    if (operation->op == REDUCE_AVG)
        average_after_sum(operation->type, total, count, team->size);
}

static bool reduce_together(const struct team *team, const struct operation *operation,
                            const struct chunk *chunk, struct piece piece)
{
    reduce_part(team, operation, chunk, piece, team->rank, team->results);
    if (!team_barrier(team))
        return false;
    payload_deliver(operation, team->results, piece.offset_in_share, piece.length);
    return true;
}

static void reduce_alone(const struct team *team, const struct operation *operation,
                         const struct chunk *chunk, struct piece piece)
{
    for (int part = 0; part < team->size; part++)
        reduce_part(team, operation, chunk, piece, part, team->scratch);
    payload_deliver(operation, team->scratch, piece.offset_in_share, piece.length);
}

bool collect(struct team *team, const struct operation *operation, const struct chunk *chunk)
{
    struct piece piece = wanted_piece(team, operation, chunk);
    if (operation->kind == OPERATION_ALLREDUCE &&
        chunk->length * (size_t)team->size > SMALL_REDUCTION_BYTES)
        return reduce_together(team, operation, chunk, piece);
    if (!operation->output || piece.length == 0)
        return true;
    if (layout_of(operation->kind)->reduces)
        reduce_alone(team, operation, chunk, piece);
    else
        copy_piece(team, operation, chunk, piece);
    return true;
}
