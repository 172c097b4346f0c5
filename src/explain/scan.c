// Looks for all the signatures in one pass. It hashes a few bytes at every other place, so it meets
// each key at its first or its second character.
#include "explain/evidence.h"

#include "base/numbers.h"
#include "explain/log_stream.h"

enum { STEP = 2, PROBE_BYTES = SHORTEST_KEY - STEP + 1, HASH_BITS = 14 };

// Entry e, from 1, is signature (e - 1) / STEP from character (e - 1) % STEP of its key.
struct key_index {
    uint16_t first[1 << HASH_BITS], *next;
    struct phrase *phrases;
};

static size_t hash_at(const char *at)
{
    static const uint8_t MASK[sizeof(uint64_t)] = {255, 255, 255, 255, 255, 255};
    _Static_assert(PROBE_BYTES == 6, "the mask keeps that many bytes, in either byte order");
    uint64_t bytes, mask;
    memcpy(&bytes, at, sizeof bytes);
    memcpy(&mask, MASK, sizeof mask);
    return (size_t)((bytes & mask) * 0x9e3779b97f4a7c15ULL >> (64 - HASH_BITS));
}

static void index_keys(struct key_index *index)
{
    index->phrases = NEW_ARRAY(struct phrase, signature_count);
    index->next = NEW_ARRAY(uint16_t, STEP * signature_count + 1);
    for (int i = signature_count - 1; i >= 0; i--) {
        index->phrases[i] = phrase_compile(signatures[i].pattern);
        for (int offset = 0; offset < STEP; offset++) {
            char probe[sizeof(uint64_t)] = "";
            memcpy(probe, index->phrases[i].key.chars + offset, PROBE_BYTES);
            uint16_t entry = (uint16_t)(STEP * i + offset + 1),
                     *first = &index->first[hash_at(probe)];
            index->next[entry] = *first;
            *first = entry;
        }
    }
}

// A carriage return ends a line here, since a progress bar may come before it.
static struct surroundings surroundings_of(const struct log_stream *log, size_t at)
{
    const char *key = log->text + at, *line = key - lesser_of(at, LOG_BEFORE - STEP);
    const char *end = key + lesser_of(log->size - at, LOG_AFTER - STEP), *line_end = end;
    for (const char *mark = "\n\r"; *mark; mark++) {
        const char *before = memrchr(line, *mark, (size_t)(key - line));
        const char *after = memchr(key, *mark, (size_t)(line_end - key));
        line = before ? before : line;
        line_end = after ? after : line_end;
    }
    return (struct surroundings){line, line_end, end};
}

static void try_entry(struct evidence *evidence, const struct key_index *index, int entry,
                      struct log_stream *log, size_t probe, struct hit *hit)
{
    int i = (entry - 1) / STEP;
    size_t at = probe - (size_t)(entry - 1) % STEP;
    const struct phrase *phrase = &index->phrases[i];
    hit->sign = signatures[i].sign;
    hit->key = log->text + at;
    if (phrase->key.length > log->size - at ||
        memcmp(hit->key, phrase->key.chars, phrase->key.length) != 0 ||
        !evidence_wants(evidence, hit->sign))
        return;
    hit->key_end = hit->key + phrase->key.length;
    hit->around = surroundings_of(log, at);
    if (!phrase_matches(phrase, &hit->around, hit->key, &hit->captures))
        return;
    hit->line = log_stream_line(log, probe);
    evidence_add(evidence, hit);
}

// The next place from `probe` on at which a key may be, or one from `to` on.
static size_t next_candidate(const struct key_index *index, const char *text, size_t probe,
                             size_t to)
{
    while (probe < to && index->first[hash_at(text + probe)] == 0)
        probe += STEP;
    return probe;
}

bool evidence_read(struct evidence *evidence, FILE *in, const char *name, struct text *complaint)
{
    struct key_index index = {0};
    index_keys(&index);
    evidence->log_count++;
    evidence->open_tracebacks = evidence->known_line = 0;
    struct hit hit = {.log_name = name};
    struct log_stream log;
    log_stream_open(&log, in);
    while (log_stream_next(&log))
        for (size_t at = log.from; (at = next_candidate(&index, log.text, at, log.to)) < log.to;
             at += STEP)
            for (int entry = index.first[hash_at(log.text + at)]; entry; entry = index.next[entry])
                try_entry(evidence, &index, entry, &log, at, &hit);
    evidence->lines += log.line - (log.text[log.size - 1] == '\n');
    bool is_read =
        !log.problem || text_complain(complaint, "%s: cannot be read: %s", name, log.problem);
    log_stream_close(&log);
    free(index.next);
    free(index.phrases);
    return is_read;
}
