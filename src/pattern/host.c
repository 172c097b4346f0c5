// Fills and checks host memory.
#include "pattern/generate.h"

#ifdef __x86_64__
#include "pattern/sums_avx2.h"
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the lanes of a word are laid out for a little-endian machine"
#endif

// A chunk stays in the first-level cache, and never straddles a segment.
enum { CHUNK_BYTES = 1024, CACHE_LINE_BYTES = 64, PREFETCH_DISTANCE = 2048 };

typedef void generator(const struct pattern *pattern, uint64_t call_key, uint64_t first,
                       uint32_t vectors, unsigned char *out);

static void generate_portably(const struct pattern *pattern, uint64_t call_key, uint64_t first,
                              uint32_t vectors, unsigned char *out)
{
    struct pattern unaliased = *pattern;
    pattern_generate(&unaliased, call_key, first, vectors, out);
}

#ifdef __x86_64__
static bool is_sum(const struct pattern *pattern)
{
    return pattern->kind == PATTERN_SUM || pattern->kind == PATTERN_ROTATED_SUM;
}

AVX2 static void generate_with_avx2(const struct pattern *pattern, uint64_t call_key,
                                    uint64_t first, uint32_t vectors, unsigned char *out)
{
    struct pattern unaliased = *pattern;
    if (is_sum(&unaliased)) // only what sum_with_avx2 leaves, which is not worth more loops
        generate_portably(pattern, call_key, first, vectors, out);
    else
        pattern_generate(&unaliased, call_key, first, vectors, out);
}
#endif

static generator *best_generator(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return generate_with_avx2;
#endif
    return generate_portably;
}

// Walks one slot of a region in chunks.
struct walk {
    const struct pattern *pattern;
    generator *generate;
    uint64_t call_key;
    uint64_t position, end; // in bytes of the pattern
    unsigned char *memory;  // of `position`
    size_t length;          // of the current chunk
    bool is_check;
};

static struct walk start_walk(const struct pattern_region *region, uint32_t slot, bool is_check)
{
    unsigned size = region->pattern.bits / 8;
    return (struct walk){
        .pattern = &region->pattern,
        .generate = best_generator(),
        .call_key = pattern_call_key(&region->pattern, slot),
        .position = region->first * size,
        .end = (region->first + region->count) * size,
        .memory = (unsigned char *)region->base + slot * region->stride,
        .is_check = is_check,
    };
}

// Fills a sum's whole lines from here on, or passes those that are right. Returns their bytes.
static size_t take_sum_lines(const struct walk *walk)
{
#ifdef __x86_64__
    const uint64_t segment = (uint64_t)PATTERN_VECTOR_BYTES << PATTERN_SEGMENT_SHIFT;
    uint64_t left = walk->end - walk->position, room = segment - walk->position % segment;
    unsigned word_bytes = walk->pattern->bits == 64 ? 8 : 4;
    if (left >= SUM_LINE_BYTES && walk->generate == generate_with_avx2 && is_sum(walk->pattern) &&
        walk->position % word_bytes == 0) {
        struct sum_lines lines = {
            .keys = pattern_keys_at(walk->call_key, walk->position / PATTERN_VECTOR_BYTES),
            .first_word = (uint32_t)(walk->position / word_bytes),
            .memory = walk->memory,
            .bytes = (left < room ? left : room) / SUM_LINE_BYTES * SUM_LINE_BYTES,
            .is_check = walk->is_check,
        };
        return sum_with_avx2(*walk->pattern, lines);
    }
#endif
    (void)walk;
    return 0;
}

static void advance(struct walk *walk, size_t bytes)
{
    walk->position += bytes;
    walk->memory += bytes;
}

static bool next_chunk(struct walk *walk)
{
    advance(walk, walk->length);
    advance(walk, take_sum_lines(walk));
    uint64_t left = walk->end - walk->position;
    uint64_t room = CHUNK_BYTES - walk->position % CHUNK_BYTES;
    walk->length = left < room ? left : room;
    // Memory would otherwise stand idle while a chunk is generated.
    if (left >= PREFETCH_DISTANCE + CHUNK_BYTES)
        for (size_t at = 0; at < CHUNK_BYTES; at += CACHE_LINE_BYTES)
            __builtin_prefetch(walk->memory + PREFETCH_DISTANCE + at);
    return left > 0;
}

// Generates the vectors that cover the chunk into `out`, and returns where the chunk starts in it.
static const unsigned char *generate_chunk(const struct walk *walk, unsigned char *out)
{
    size_t lead = walk->position % PATTERN_VECTOR_BYTES;
    size_t vectors = (lead + walk->length + PATTERN_VECTOR_BYTES - 1) / PATTERN_VECTOR_BYTES;
    walk->generate(walk->pattern, walk->call_key, walk->position / PATTERN_VECTOR_BYTES,
                   (uint32_t)vectors, out);
    return out + lead;
}

void pattern_fill(const struct pattern_region *region)
{
    _Alignas(CACHE_LINE_BYTES) unsigned char scratch[CHUNK_BYTES];
    for (uint32_t slot = 0; slot < region->slots; slot++) {
        for (struct walk walk = start_walk(region, slot, false); next_chunk(&walk);) {
            if ((walk.position | walk.length) % PATTERN_VECTOR_BYTES == 0)
                generate_chunk(&walk, walk.memory);
            else
                memcpy(walk.memory, generate_chunk(&walk, scratch), walk.length);
        }
    }
}

static uint64_t load_element(const unsigned char *at, unsigned size)
{
    uint64_t element = 0;
    memcpy(&element, at, size);
    return element;
}

static void tally_chunk(const struct walk *walk, const unsigned char *expected, uint64_t place,
                        struct pattern_tally *tally)
{
    unsigned size = walk->pattern->bits / 8;
    for (size_t at = 0; at < walk->length; at += size, place++) {
        if (pattern_accepts(walk->pattern, load_element(expected + at, size),
                            load_element(walk->memory + at, size)))
            continue;
        tally->wrong++;
        tally->first = place < tally->first ? place : tally->first;
    }
}

void pattern_check(const struct pattern_region *region, struct pattern_tally *tally)
{
    _Alignas(CACHE_LINE_BYTES) unsigned char scratch[CHUNK_BYTES];
    unsigned size = region->pattern.bits / 8;
    for (uint32_t slot = 0; slot < region->slots; slot++) {
        for (struct walk walk = start_walk(region, slot, true); next_chunk(&walk);) {
            const unsigned char *expected = generate_chunk(&walk, scratch);
            if (memcmp(expected, walk.memory, walk.length) == 0)
                continue;
            uint64_t element = walk.position / size - region->first;
            tally_chunk(&walk, expected, slot * region->count + element, tally);
        }
    }
}

uint64_t pattern_element(const struct pattern *pattern, uint64_t index)
{
    // The portable code, so that comparing with it also tests the vector code.
    unsigned size = pattern->bits / 8;
    unsigned char vector[PATTERN_VECTOR_BYTES];
    generate_portably(pattern, pattern_call_key(pattern, 0), index * size / PATTERN_VECTOR_BYTES, 1,
                      vector);
    return load_element(vector + index * size % PATTERN_VECTOR_BYTES, size);
}
