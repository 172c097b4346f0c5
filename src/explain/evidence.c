#include "explain/evidence.h"

#include <limits.h>
#include <search.h>

// How a line says who wrote it. The first that gives a rank counts, and the first that gives a
// host.
static const struct {
    const char *pattern;
    enum rank_source source;
    bool is_no_error; // so one that follows on its line is another process's
} ORIGINS[] = {
    {"[rank%t]:", RANK_FROM_PREFIX},
    {"[Rank %t]", RANK_FROM_GROUP},
    {",%t]<std", RANK_FROM_TASK}, // mpirun --tag-output
    {"\n%t: ", RANK_FROM_TASK},   // srun --label
    {"%h:%d:%d [%d] *NCCL WARN"},
    {"%h:%d:%d [%d] NCCL INFO", .is_no_error = true},
    {"\n%h: [rank"}, // pdsh
    {"%h: Test "},   // nccl-tests
    {"slurmstepd-%h: "},
    {"%h kernel: "},
};

// An error's words mean nothing on a line that is source code, or that carries on regardless.
// TensorFlow calls cuInit in processes that need no GPU.
static const char *const HARMLESS[] = {"  raise ", " in str(",   "\u2502",
                                       "etrying",  "will retry", "call to cuInit"};

struct evidence *evidence_new(void)
{
    struct evidence *evidence = NEW_ARRAY(struct evidence, 1);
    evidence->places = NEW_ARRAY(struct place, MOST_PLACES);
    evidence->origins = NEW_ARRAY(struct phrase, COUNT_OF(ORIGINS));
    for (size_t i = 0; i < COUNT_OF(ORIGINS); i++)
        evidence->origins[i] = phrase_compile(ORIGINS[i].pattern);
    return evidence;
}

static void forget(struct sightings *sightings)
{
    free(sightings->first.chars);
    free(sightings->differing.chars);
    free(sightings->witnesses);
    *sightings = (struct sightings){0};
}

void evidence_free(struct evidence *evidence)
{
    for (int sign = 0; sign < SIGN_COUNT; sign++)
        forget(&evidence->of[sign]);
    tdestroy(evidence->words, free);
    free(evidence->places);
    free(evidence->origins);
    free(evidence);
}

static int by_chars(const void *left, const void *right)
{
    return strcmp(left, right);
}

// The evidence's own copy; NULL for an empty word, or one too many.
static const char *keep_word(struct evidence *evidence, struct slice word)
{
    char chars[HOST_BYTES] = "";
    if (word.length == 0)
        return NULL;
    memcpy(chars, word.chars, word.length);
    char **kept = (char **)tfind(chars, &evidence->words, by_chars);
    if (!kept && evidence->word_count < MOST_WORDS) {
        kept = (char **)alloc_checked(tsearch(alloc_string(chars), &evidence->words, by_chars));
        evidence->word_count++;
    }
    return kept ? *kept : NULL;
}

static struct witness writer_of(struct evidence *evidence, const struct hit *hit)
{
    struct witness writer = {.rank = NONE};
    enum weight weight = meanings[hit->sign].weight;
    bool is_error = weight != WEIGHT_SUSPECT && weight != WEIGHT_DETAIL;
    for (size_t i = 0; i < COUNT_OF(ORIGINS); i++) {
        struct captures found;
        bool gives_host = strstr(ORIGINS[i].pattern, "%h");
        if ((gives_host ? writer.host != NULL : writer.rank != NONE) ||
            (is_error && ORIGINS[i].is_no_error) ||
            !phrase_find_last(&evidence->origins[i], &hit->around, hit->key_end, &found))
            continue;
        if (gives_host) {
            writer.host = keep_word(evidence, found.host);
        } else {
            writer.rank = found.task;
            writer.source = ORIGINS[i].source;
        }
    }
    return writer;
}

static const char *find_in(const char *from, const char *to, const char *words)
{
    return memmem(from, (size_t)(to - from), words, strlen(words));
}

static bool is_harmless(const struct hit *hit)
{
    for (size_t i = 0; i < COUNT_OF(HARMLESS); i++)
        if (find_in(hit->around.line, hit->around.line_end, HARMLESS[i]))
            return true;
    // NCCL logs the errors that it overlooks as INFO, but another's error may run into such a line.
    const char *info = find_in(hit->around.line, hit->key, "NCCL INFO");
    return info && meanings[hit->sign].weight != WEIGHT_SUSPECT &&
           !find_in(info, hit->key_end, "Error: ") && !find_in(info, hit->key_end, "NCCL WARN");
}

static struct quote quote_of(const struct evidence *evidence, const struct hit *hit)
{
    enum { LONGEST_REST = 320 };
    const char *start = hit->around.line, *end = hit->around.line_end;
    bool is_cut_before = !is_line_end(*start), is_cut_after = end - hit->key > LONGEST_REST;
    start += strspn(start, "\r\n\t ");
    start = start < hit->key ? start : hit->key;
    int length = (int)((is_cut_after ? hit->key + LONGEST_REST : end) - start);
    while (length > 0 && start[length - 1] == ' ')
        length--;
    struct text chars = {0};
    text_add(&chars, "%s%.*s%s", is_cut_before ? "..." : "", text_length_within(start, length),
             start, is_cut_after ? "..." : "");
    text_make_printable(chars.chars);
    return (struct quote){hit->log_name, evidence->log_count, hit->line, chars.chars};
}

// A rank's number in a smaller group is another, so only the largest counts; and if two hosts claim
// a rank there, the logs lack the group of all. torchrun's word is final.
static void add_place(struct evidence *evidence, const struct hit *hit)
{
    const struct captures *said = &hit->captures;
    if (said->rank_count != 1 || said->ranks[0] >= MOST_PLACES)
        return;
    struct place *place = &evidence->places[said->ranks[0]];
    int size = said->host.length ? INT_MAX : said->number;
    if (size < place->group_size || (size == place->group_size && !place->host))
        return;
    const char *host =
        said->host.length ? keep_word(evidence, said->host) : writer_of(evidence, hit).host;
    if (size > place->group_size)
        *place = (struct place){host, size, said->task};
    else if (host != place->host)
        place->host = NULL;
}

const struct place *evidence_place(const struct evidence *evidence, int rank)
{
    return rank < MOST_PLACES && evidence->places[rank].host ? &evidence->places[rank] : NULL;
}

bool evidence_wants(const struct evidence *evidence, enum sign sign)
{
    // Once lines go unread, there is no telling whether an exception is a known one.
    if (sign == SIGN_EXCEPTION)
        return evidence->open_tracebacks > 0 && !evidence->is_flooded;
    const struct sightings *sightings = &evidence->of[sign];
    if (meanings[sign].weight == WEIGHT_DETAIL)
        return !(meanings[sign].must_differ ? sightings->differing : sightings->first).chars;
    return sightings->witness_count < MOST_WITNESSES;
}

static void add_witness(struct sightings *sightings, struct witness witness)
{
    if (sightings->witness_count < MOST_WITNESSES)
        *APPEND(sightings->witnesses, sightings->witness_count) = witness;
}

static void add_sighting(struct evidence *evidence, enum sign sign, const struct hit *hit,
                         struct witness witness)
{
    struct sightings *sightings = &evidence->of[sign];
    const struct captures *said = &hit->captures;
    witness.value = keep_word(evidence, said->value);
    const char *value = sign == SIGN_SEVERAL_HOSTS ? witness.host : witness.value;
    if (meanings[sign].must_differ && !value)
        return;
    sightings->latest_log = evidence->log_count;
    if (!sightings->first.chars) {
        sightings->first = quote_of(evidence, hit);
        sightings->values[0] = value;
    } else if (meanings[sign].must_differ && !sightings->differing.chars &&
               value != sightings->values[0]) {
        sightings->differing = quote_of(evidence, hit);
        sightings->values[1] = value;
    }
    if (said->host.length)
        witness = (struct witness){keep_word(evidence, said->host), .rank = said->task};
    else if (meanings[sign].blame == BLAME_NAMED)
        witness = (struct witness){.rank = NONE};
    if (said->rank_count == 0)
        add_witness(sightings, witness);
    for (int i = 0; i < said->rank_count; i++)
        add_witness(sightings,
                    (struct witness){witness.host, NULL, said->ranks[i], RANK_FROM_WORDS});
    evidence->is_flooded |=
        sightings->witness_count == MOST_WITNESSES && !meanings[sign].must_differ;
}

// The exception on this line is a known one after all.
static void mark_known(struct evidence *evidence, int64_t line)
{
    evidence->known_line = line;
    for (int sign = SIGN_EXCEPTION; sign <= SIGN_UNCAUGHT; sign++)
        if (evidence->of[sign].first.line == line &&
            evidence->of[sign].first.log_index == evidence->log_count)
            forget(&evidence->of[sign]);
}

static bool has_in_this_log(const struct evidence *evidence, sign_set signs)
{
    for (int sign = 0; signs && sign < SIGN_COUNT; sign++)
        if (signs >> sign & 1 && evidence->of[sign].latest_log == evidence->log_count)
            return true;
    return false;
}

void evidence_add(struct evidence *evidence, const struct hit *hit)
{
    enum sign sign = hit->sign;
    const struct meaning *meaning = &meanings[sign];
    if (sign == SIGN_PLACE) {
        add_place(evidence, hit);
    } else if (sign == SIGN_TRACEBACK) {
        evidence->open_tracebacks++;
    } else if (sign == SIGN_EXCEPTION) {
        if (is_harmless(hit))
            return;
        evidence->open_tracebacks--;
        struct witness writer = writer_of(evidence, hit);
        if (hit->line != evidence->known_line)
            add_sighting(evidence, writer.source == RANK_FROM_PREFIX ? SIGN_UNCAUGHT : sign, hit,
                         writer);
    } else if (meaning->weight == WEIGHT_DETAIL || !is_harmless(hit)) {
        if (meaning->weight != WEIGHT_DETAIL)
            mark_known(evidence, hit->line);
        if (!has_in_this_log(evidence, meaning->not_after))
            add_sighting(evidence, sign, hit, writer_of(evidence, hit));
    }
}
