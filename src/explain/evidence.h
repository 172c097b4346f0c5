// What has been seen of each sign, and by whom.
#pragma once

#include "explain/explain.h"
#include "explain/phrase.h"
#include "explain/signatures.h"

// Beyond these, a sign still counts, but no more ranks or hosts are listed for it.
enum { MOST_WITNESSES = 1 << 15, MOST_WORDS = 1 << 16, MOST_PLACES = 1 << 18 };

// How a line gives its rank, from the least to be trusted.
enum rank_source {
    RANK_FROM_TASK,   // the launcher's number, which under torchrun stands for a whole node
    RANK_FROM_GROUP,  // within some process group
    RANK_FROM_PREFIX, // PyTorch's [rank3]:
    RANK_FROM_WORDS,  // the message itself
};

// Its strings are the evidence's own, so equal ones are one pointer. NULL or NONE if not known.
struct witness {
    const char *host, *value;
    int rank;
    enum rank_source source;
};

struct quote {
    const char *log_name;
    int log_index;
    int64_t line;
    char *chars; // printable; NULL if there is no such line
};

struct sightings {
    struct quote first, differing; // the first whose value is another
    const char *values[2];         // of those two
    struct witness *witnesses;
    int witness_count;
    int latest_log; // from 1
};

struct place {
    const char *host; // NULL if it is not known
    int group_size;   // of the communicator that said so
    int local_rank;
};

struct evidence {
    struct sightings of[SIGN_COUNT];
    struct place *places; // by rank
    void *words;          // a tree of strings
    int word_count, log_count;
    int64_t lines;
    bool is_flooded;                     // an error has reached MOST_WITNESSES
    int64_t open_tracebacks, known_line; // in the log being read
    struct phrase *origins;
};

// A match of a signature, with its key at [key, key_end).
struct hit {
    enum sign sign;
    const char *log_name, *key, *key_end;
    int64_t line;
    struct surroundings around;
    struct captures captures;
};

// Whether another line with this sign could add anything.
bool evidence_wants(const struct evidence *evidence, enum sign sign);
void evidence_add(struct evidence *evidence, const struct hit *hit);

// NULL if the logs do not say where that rank ran.
const struct place *evidence_place(const struct evidence *evidence, int rank);
