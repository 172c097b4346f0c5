// Lines are known by their words and not their columns, since launchers put tags before them.
#include "limits/nccl_log.h"

#include "base/sort.h"
#include "record/curves.h"
#include "record/schema.h"
#include "table/table.h"

enum { MOST_WORDS = 64 };

// The columns of a table, from its headings.
struct layout {
    int line; // 0 before the first
    bool has_root;
    int placements, width; // the columns of each
    double unit_us;
};

struct reader {
    struct record *record;
    struct table table; // for its complaints
    int line;
    char *words[MOST_WORDS + 1]; // of the line, and then NULL
    int word_count;
    char program[NAME_BYTES];       // named since the last headings
    char table_program[NAME_BYTES]; // and before them
    struct rank_record *ranks;      // the list that is being read
    int rank_count, last_rank;
    struct layout layout;
    struct nccl_table evidence;
    int first_row;         // of the present table
    struct result_key key; // of the last row that was begun
    int placement;         // which that row lacks next
    bool was_checked;      // its first placement
};

static const struct number_style STYLE = {.usual_mark = '.'};

// NaN, or NONE, unless the word is one. The word may be NULL.
static double real_of(const char *word)
{
    double value;
    return word && !number_real(&STYLE, word, "", &value) ? value : NAN;
}

static int64_t whole_of(const char *word)
{
    int64_t value;
    return word && !number_whole(&STYLE, word, &value) ? value : NONE;
}

// Here and below, the name of a host that began a message in mid-line may follow without a space.
static int name_at(const char *const *names, const char *word)
{
    int found = NONE;
    for (int i = 0; word && names[i]; i++)
        if (strncmp(word, names[i], strlen(names[i])) == 0 &&
            (!word[strlen(names[i])] || strchr(word, ':')))
            found = i;
    return found;
}

static int dtype_at(const char *word)
{
    static const char *const NAMES[] = {"half", "float", "double", NULL};
    static const int DTYPES[] = {DTYPE_FLOAT16, DTYPE_FLOAT32, DTYPE_FLOAT64};
    int own = name_at(dtype_names, word), other = name_at(NAMES, word);
    return own == NONE && other != NONE ? DTYPES[other] : own;
}

static int find_word(const struct reader *reader, int from, const char *word)
{
    for (int at = from; reader->words[at]; at++)
        if (strcmp(reader->words[at], word) == 0)
            return at;
    return NONE;
}

// NULL if there is none.
static const char *word_after(const struct reader *reader, const char *word)
{
    int at = find_word(reader, 0, word);
    return at == NONE ? NULL : reader->words[at + 1];
}

static bool end_table(struct reader *reader)
{
    struct record *record = reader->record;
    int first = reader->first_row;
    reader->first_row = record->result_count;
    reader->placement = NONE;
    if (first == record->result_count)
        return true;
    struct result largest = record->results[first];
    for (int i = first; i < record->result_count; i++)
        if (record->results[i].key.bytes > largest.key.bytes)
            largest = record->results[i];
    struct nccl_table evidence = reader->evidence;
    evidence.largest = &largest;
    struct text why = {0};
    bool ok = nccl_table_identify(&evidence, &record->results[first], record->result_count - first,
                                  &why) ||
              table_refuse(&reader->table, reader->layout.line, "%s", why.chars);
    text_free(&why);
    return ok;
}

// #  Rank  0 Group  0 Pid 4711 on gpu01 device  0 [0000:18:00] NVIDIA H100
static bool read_rank(struct reader *reader)
{
    int64_t number = whole_of(word_after(reader, "Rank"));
    int at = find_word(reader, 0, "device");
    if (number == NONE || at < 2 || strcmp(reader->words[at - 2], "on") != 0 ||
        at + 2 >= reader->word_count || reader->words[at + 2][0] != '[')
        return true;
    if (whole_of(word_after(reader, "Group")) > 0)
        return table_refuse(&reader->table, reader->line,
                            "that run was split into groups, whose figures the log merges");
    if (number >= NCCL_LOG_MAX_RANKS || reader->rank_count == NCCL_LOG_MAX_RANKS)
        return table_refuse(&reader->table, reader->line, "more ranks than the limit of %d",
                            NCCL_LOG_MAX_RANKS);
    if (number == 0) // a run may have ended before its table
        reader->rank_count = reader->last_rank = 0;
    reader->last_rank = number > reader->last_rank ? (int)number : reader->last_rank;
    struct rank_record *rank = APPEND(reader->ranks, reader->rank_count);
    schema_set_defaults(rank_schema, rank);
    rank->rank = reader->rank_count - 1;
    PUT(rank->host, "%s", reader->words[at - 1]);
    text_make_printable(rank->host);
    struct device_identity *device = &rank->device;
    int64_t index = whole_of(reader->words[at + 1]);
    if (index == NONE) // as ddpbench prints host memory
        return true;
    *device = (struct device_identity){true, (int)(index % NCCL_LOG_MAX_RANKS), .copy_in_gb_s = NAN,
                                       .copy_out_gb_s = NAN, .compute_tflops = NAN};
    for (int k = at + 3; k < reader->word_count; k++) {
        size_t length = strlen(device->name);
        text_put(device->name + length, sizeof device->name - length, "%s%s", length ? " " : "",
                 reader->words[k]);
    }
    text_make_printable(device->name);
    return true;
}

// A node's ranks need not be adjacent. Returns how many nodes there are.
static int number_nodes(struct rank_record *ranks, int count)
{
    struct sorted_name *hosts = SORT_NAMES(ranks, count, struct rank_record, host);
    int nodes = 0;
    for (int i = 0; i < count; i++) {
        nodes += i == 0 || strcmp(hosts[i].name, hosts[i - 1].name) != 0;
        ranks[hosts[i].index].node = nodes - 1;
    }
    free(hosts);
    return nodes;
}

// The first list is the record's, and later ones must be like it.
static bool take_ranks(struct reader *reader)
{
    struct record *record = reader->record;
    int count = reader->rank_count;
    reader->rank_count = 0;
    if (count == 0 && record->rank_count > 0)
        return true;
    if (count != reader->last_rank + 1)
        return table_refuse(&reader->table, reader->line,
                            "the scale is not known, since the list under '# Using devices' is "
                            "missing or incomplete above this table");
    int nodes = number_nodes(reader->ranks, count);
    if (record->rank_count == 0) {
        record_set_rank_count(record, count);
        memcpy(record->ranks, reader->ranks, (size_t)count * sizeof *record->ranks);
        record->nodes = nodes;
    }
    return (count == record->rank_count && nodes == record->nodes &&
            strcmp(reader->ranks[0].device.name, record->ranks[0].device.name) == 0) ||
           table_refuse(&reader->table, reader->line,
                        "this run is of another scale or device than the first; keep those of one");
}

// size count type [redop] [root] time algbw busbw #wrong [...], and the same again from time on.
static bool read_headings(struct reader *reader)
{
    int first = find_word(reader, 0, "time"), second = find_word(reader, first + 1, "time");
    if (!end_table(reader) || !take_ranks(reader))
        return false;
    // The first version had other headings, and printed milliseconds.
    reader->layout = (struct layout){reader->line, find_word(reader, 0, "root") != NONE,
                                     second == NONE ? 1 : 2, second == NONE ? 4 : second - first,
                                     find_word(reader, 0, "bytes") == NONE ? 1 : 1e3};
    memcpy(reader->table_program, reader->program, sizeof reader->program);
    reader->evidence = (struct nccl_table){.ranks = reader->record->rank_count,
                                           .program = reader->table_program,
                                           .file = reader->table.file};
    reader->program[0] = '\0';
    return true;
}

// Returns the word after the row's key, or 0 if no row begins on this line.
static int read_key(struct reader *reader)
{
    char **words = reader->words;
    int at = 2;
    while (at < reader->word_count &&
           (dtype_at(words[at]) == NONE || whole_of(words[at - 1]) == NONE))
        at++;
    if (at >= reader->word_count || whole_of(words[at - 2]) == NONE)
        return 0;
    struct result_key *key = &reader->key;
    *key = (struct result_key){
        TEST_BANDWIDTH, "",   dtype_at(words[at]),     name_at(op_names, words[at + 1]), false,
        NONE,           NONE, whole_of(words[at - 2]), whole_of(words[at - 1])};
    at++;
    static const char *const NO_OP[] = {"none", NULL};
    at += key->op != NONE || name_at(NO_OP, words[at]) != NONE;
    bool is_foreign = words[at] && strncmp(words[at], "mulsum", 6) == 0;
    if (reader->layout.has_root && words[at]) {
        long root = strtol(words[at++], NULL, 10);
        key->root = root >= 0 && root < reader->record->rank_count ? (int)root : NONE;
    }
    reader->placement = key->bytes > 0 && !is_foreign ? 0 : NONE;
    return at;
}

// A message of NCCL's may break a row, which then goes on in a later line. So figures are taken
// wherever a time is followed by the bandwidth that it gives for the row's size.
static bool read_figures(struct reader *reader, int at)
{
    char **words = reader->words;
    struct record *record = reader->record;
    for (; reader->placement != NONE && at + 3 < reader->word_count; at++) {
        if (strcmp(words[at], "NCCL") == 0)
            break;
        struct result row = result_blank(&reader->key);
        row.key.in_place = reader->placement > 0;
        row.time_us = real_of(words[at]) * reader->layout.unit_us;
        row.algbw_gb_s = (double)row.key.bytes / row.time_us / 1e3;
        row.busbw_gb_s = real_of(words[at + 2]);
        // Old versions leave a rank's own share, at most half, out of that bandwidth.
        double printed = real_of(words[at + 1]);
        if (!(printed >= 0.47 * row.algbw_gb_s - 0.01 && printed <= 1.06 * row.algbw_gb_s + 0.01 &&
              isfinite(row.algbw_gb_s) && row.busbw_gb_s >= 0))
            continue;
        if (record->result_count == NCCL_LOG_MAX_ROWS)
            return table_refuse(&reader->table, reader->line, "more figures than the limit of %d",
                                NCCL_LOG_MAX_ROWS);
        *APPEND(record->results, record->result_count) = row;
        bool is_checked = strncmp(words[at + 3], "N/A", 3) != 0;
        if (row.key.in_place) {
            reader->evidence.checks_both = is_checked;
            reader->evidence.checks_one = !is_checked && reader->was_checked;
        }
        reader->was_checked = is_checked;
        if (++reader->placement == reader->layout.placements)
            reader->placement = NONE;
        at += reader->layout.width - 1;
    }
    return true;
}

// From "# Collective test starting:", an echoed command, or ddpbench's own heading.
static void note_program(struct reader *reader)
{
    if (find_word(reader, 0, "concluded:") != NONE)
        return;
    for (int at = 0; at < reader->word_count; at++) {
        const char *name = basename(reader->words[at]);
        const char *next = at + 1 < reader->word_count ? reader->words[at + 1] : "";
        if (strstr(name, "_perf") || (strcmp(next, "out-of-place") == 0 && !strchr(name, '#')))
            PUT(reader->program, "%s", name);
    }
}

// # nThread 1 nGpus 1 ... agg iters: 1 validation: 1 graph: 0
static void read_settings(struct reader *reader)
{
    int64_t launches = whole_of(word_after(reader, "graph:"));
    if (launches > 0)
        reader->record->graph_launches = launches;
    int at = find_word(reader, 0, "agg");
    if (at != NONE && at + 2 < reader->word_count && whole_of(reader->words[at + 2]) > 0)
        reader->record->aggregation = whole_of(reader->words[at + 2]);
}

static bool read_line(struct reader *reader, char *line)
{
    bool is_comment = strchr(line, '#'),
         missed_its_mark = strstr(line, "Avg bus bandwidth") && strstr(line, "FAILED");
    reader->word_count = 0;
    for (char *word; reader->word_count < MOST_WORDS && (word = strsep(&line, " \t"));)
        if (*word)
            reader->words[reader->word_count++] = word;
    reader->words[reader->word_count] = NULL;
    note_program(reader);
    if (missed_its_mark)
        reader->record->exit_code = EXIT_SLOW;
    if (word_after(reader, "nThread"))
        read_settings(reader);
    if (word_after(reader, "Blocking") && word_after(reader, "Enabled:"))
        reader->record->blocking = 1;
    if (word_after(reader, "cputime") && word_after(reader, "busbw"))
        return table_refuse(&reader->table, reader->line,
                            "that run used -C 1, so it shows CPU time and not the time of a call");
    if (is_comment && word_after(reader, "type") && word_after(reader, "time") &&
        word_after(reader, "busbw"))
        return read_headings(reader);
    return (!is_comment || read_rank(reader)) &&
           (reader->layout.line == 0 || read_figures(reader, read_key(reader)));
}

// A size that was measured again, in a later cycle or run, gets its mean time.
static void merge_repeats(struct record *record)
{
    struct curves curves = curves_of(record);
    struct result *merged = NULL;
    int count = 0;
    for (int first = 0, end = 0; first < record->result_count; first = end) {
        struct result row = *curves.rows[first];
        double sum = 0;
        for (; end < record->result_count && result_keys_equal(&curves.rows[end]->key, &row.key);
             end++)
            sum += curves.rows[end]->time_us;
        double slowdown = sum / (end - first) / row.time_us;
        row.time_us *= slowdown;
        row.algbw_gb_s /= slowdown;
        row.busbw_gb_s /= slowdown;
        *APPEND(merged, count) = row;
    }
    curves_free(&curves);
    free(record->results);
    record->results = merged;
    record->result_count = count;
}

static bool conclude(struct reader *reader)
{
    struct record *record = reader->record;
    if (reader->layout.line == 0)
        return table_refuse(
            &reader->table, 0,
            "is neither a JSON report nor the output of nccl-tests with its headings");
    if (record->result_count == 0)
        return table_refuse(&reader->table, reader->layout.line,
                            "no whole row follows the headings");
    merge_repeats(record);
    const struct device_identity *device = &record->ranks[0].device;
    bool is_amd = heading_has_word(device->name, "amd instinct radeon");
    PUT(record->backend, "%s", !device->is_present ? "mpi" : is_amd ? "rccl" : "nccl");
    record->version[0] = '\0';
    record->registration = NONE; // which a log does not show
    record->verified = false;
    record->finished = true;
    record->tests[TEST_BANDWIDTH] = TEST_FINISHED;
    return true;
}

bool nccl_log_read(struct record *record, const char *file, const char *bytes, size_t size,
                   struct text *problem)
{
    record_init(record);
    struct reader reader = {record, {.file = file, .problem = problem}, .placement = NONE};
    if (size > NCCL_LOG_MAX_BYTES)
        return table_refuse(&reader.table, 0,
                            "is larger than the limit of %s for a log; keep the lines of one run",
                            label_bytes(NCCL_LOG_MAX_BYTES).chars);
    char *text = encoding_to_utf8(bytes, size), *rest = text;
    bool ok = text ||
              table_refuse(&reader.table, 0,
                           "is not text, or has NUL bytes; unpack it if it is compressed, or else "
                           "remove them");
    for (reader.line = 1; ok && rest; reader.line++)
        ok = read_line(&reader, strsep(&rest, "\n"));
    ok = ok && end_table(&reader) && conclude(&reader);
    free(text);
    free(reader.ranks);
    if (!ok)
        record_free(record);
    return ok;
}
