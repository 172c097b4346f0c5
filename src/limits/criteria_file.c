#include "limits/criteria.h"

#include "cli/table.h"
#include "table/table.h"

enum column {
    COLLECTIVE,
    BYTES,
    MIN_BUSBW,
    MAX_TIME,
    MIN_TFLOPS,
    RANKS,
    NODES,
    DEVICE,
    DTYPE,
    OP,
    SOURCE
};

// These patterns are wide, since a limit that is ignored is a pass that was not earned.
static const char LIKE_MIN_BUSBW[] = "!*measured* !*mem* !*hbm* min*bw* min*bandwidth* min*gb* "
                                     "min*gib* busbw* required*bw* target*bw*";
static const char LIKE_MAX_TIME[] =
    "!*[cg]pus !*status !*runtime !*walltime !*timestamp* max*time* max*lat* max*us latency*max* "
    "time*max* latencylimit* timelimit?s";
static const char LIMIT_WORDS[] =
    "!*admin !minute* !minor !mini !maxwell !limitation* min* max* *min *max *minimum *maximum "
    "limit* *limit *limits *thresh* *tolerance* tol ceiling cutoff bound bounds *erbound";
static const char LIMIT_PHRASES[] =
    "*atleast* *atmost* *lessthan* *morethan* *greaterthan* *exceed*";
// These set a limit only beside something that a run measures: "Target cluster" does not.
static const char AIM_WORDS[] =
    "target* req required* expect* accept* allow* goal floor cap budget "
    "spec sl[ao] pass lower upper low* high* worst under over below above";
static const char FIGURE_WORDS[] = "*bw* *bandwidth* *latency* lat time us ms gb* gib* speed "
                                   "throughput spread jitter error* wrong";
// These need no aim beside them: figures, their units, and promises.
static const char STRONG_WORDS[] = "!*status !*[cg]pus *busbw* *algbw* bw *bandwidth* *latency* "
                                   "*flops jitter p[1-9][0-9]* sl[ao] [um]s [um]sec* [gm]bps gbs";
// Figures that ask for nothing: earlier results, labels, and what no run measures.
static const char LABEL_WORDS[] =
    "measured* actual observed achieved last* latest prev* recent result* *comment* note* remark* "
    "id no nr num number row line item index unnamed order priority version rev "
    "revision release year month week day date timestamp ticket issue po ref reference section "
    "clause page rack room owner phone firmware "
    "cost price qty passed";
// These are labels only as a whole heading: "GPU time" is a figure.
static const char LABELS[] =
    "*id *list mem* hbm* gpumem* gpu gpus gpuspernode site cluster job driver cuda nccl";
// Remarks about a limit, and minutes.
static const char REMARKS[] = "*source *note *notes *comment *comments *owner *reason *date *setby "
                              "*timemin *durationmin *mins";

static const struct table_column COLUMNS[] = {
    [COLLECTIVE] = {"collective", .required = true},
    [BYTES] = {"bytes", .required = true, .numeric = true},
    [MIN_BUSBW] = {"min_busbw_gb_s", .numeric = true, .lookalikes = LIKE_MIN_BUSBW},
    [MAX_TIME] = {"max_time_us", .numeric = true, .lookalikes = LIKE_MAX_TIME},
    [MIN_TFLOPS] = {"min_tflops", .numeric = true, .lookalikes = "min*flop* tflops"},
    [RANKS] = {"ranks", .numeric = true, .lookalikes = "rank nranks numranks rankcount worldsize"},
    [NODES] = {"nodes", .numeric = true, .lookalikes = "node nnodes numnodes nodecount"},
    [DEVICE] = {"device", .lookalikes = "devices devicename"},
    [DTYPE] = {"dtype", .lookalikes = "dtypes datatype"},
    [OP] = {"op", .lookalikes = "ops redop"},
    [SOURCE] = {"source"},
};

#define UNCHECKED                                                                                \
    "but only min_busbw_gb_s, max_time_us and min_tflops can be checked; remove it, or end its " \
    "name with 'note'"
static const char BITS[] = "Gb/s"; // which differs from GB/s by more than its case
static const char IN_BITS[] = "is in bits; divide it by 8, for GB/s";

static const char *check_heading(const char *heading, bool is_known, bool holds_figures)
{
    if (is_known)
        return strstr(heading, BITS) ? IN_BITS : NULL;
    bool is_aim = heading_has_word(heading, AIM_WORDS) || strpbrk(heading, "<>") ||
                  strstr(heading, "\u2264") || strstr(heading, "\u2265");
    bool is_label = heading_has_word(heading, LABEL_WORDS) || heading_matches(heading, LABELS) ||
                    strchr(heading, '#');
    bool is_limit = heading_has_word(heading, LIMIT_WORDS) ||
                    heading_matches(heading, LIMIT_PHRASES) ||
                    (is_aim && heading_has_word(heading, FIGURE_WORDS)) ||
                    (!is_label && heading_has_word(heading, STRONG_WORDS));
    if (heading_matches(heading, REMARKS))
        return NULL;
    if (is_limit)
        return "looks like a limit, " UNCHECKED;
    return holds_figures && !is_label ? "holds numbers that may be limits, " UNCHECKED : NULL;
}

// What a row can name besides a collective, and the columns that can limit it.
static const struct row_kind {
    const char *name, *spellings;
    int test;
    unsigned limits;
    const char *takes;
} PARTS[] = {
    {"link", "link links", TEST_LINKS, 1 << MIN_BUSBW | 1 << MAX_TIME,
     "min_busbw_gb_s or max_time_us"},
    {"copy", "copy", TEST_COPY, 1 << MIN_BUSBW, "min_busbw_gb_s"},
    {"compute", "compute", TEST_COMPUTE, 1 << MIN_TFLOPS, "min_tflops"},
};

// Its name is NULL if there is none. A collective may also be as nccl-tests and PyTorch spell it:
// all_reduce_perf, all_reduce, AllReduce.
static struct row_kind find_kind(const struct catalog *catalog, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        if (heading_matches(text, PARTS[i].spellings))
            return PARTS[i];
    for (const char *const *name = catalog->collectives; *name; name++) {
        char patterns[2 * NAME_BYTES + 8];
        PUT(patterns, "%s %sperf", *name, *name);
        if (heading_matches(text, patterns))
            return (struct row_kind){*name, NULL, TEST_BANDWIDTH, PARTS->limits, PARTS->takes};
    }
    return (struct row_kind){0};
}

static bool is_row(const struct table_cell *cells, const void *catalog)
{
    struct row_kind kind = find_kind(catalog, cells[COLLECTIVE].text);
    bool is_part = kind.name && kind.test != TEST_BANDWIDTH, has_limit = false;
    for (int column = MIN_BUSBW; column <= MIN_TFLOPS; column++)
        has_limit |= is_part ? number_is_figure(cells[column].text) : *cells[column].text != '\0';
    return has_limit && (is_part || (kind.name && strspn(cells[BYTES].text, "0123456789") > 0));
}

static bool refuse_name(const struct table *table, const struct table_cell *cell,
                        const char *const *names)
{
    struct text cause = {0};
    text_add(&cause, "is not one of ");
    option_list_offers(&(struct option_spec){0}, names, ", ", &cause);
    for (size_t i = 0; cell->column == COLLECTIVE && i < COUNT_OF(PARTS); i++)
        text_add(&cause, ", %s", PARTS[i].name);
    table_check(table, cell, cause.chars);
    text_free(&cause);
    return false;
}

// An unquoted 228,5 shifts the rest of its row. If the last cell is empty, that shows only as a row
// that is wider than the others. In a short row, 0,5 would be a limit of 0, which all runs meet.
static bool is_split(const struct table *table, const struct table_cell *cell)
{
    if (table->separator != ',' || !cell->is_digits || !cell->next_is_digits)
        return false;
    bool may_be_fraction = strcmp(cell->text, "0") == 0;
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
        if (COLUMNS[i].numeric && table->positions[i] == table->positions[cell->column] + 1)
            may_be_fraction = false;
    return may_be_fraction ||
           (cell->row_width > table->header_width && cell->row_width > table->narrowest_row);
}

// These three return NULL, or what is wrong.
static const char *read_limit(const struct table *table, const struct table_cell *cell,
                              const char *unit, double *limit)
{
    if (table_is_blank(cell->text))
        return NULL;
    if (is_split(table, cell))
        return "and the next cell may be one number; write a decimal point, or put it in quotes";
    const char *cause =
        strstr(cell->text, BITS) ? IN_BITS : number_real(&table->style, cell->text, unit, limit);
    bool is_impossible = !cause && cell->column == MAX_TIME && *limit == 0;
    return is_impossible ? "can never be met; leave the cell empty for no limit" : cause;
}

static const char *read_minimum(const struct table *table, const struct table_cell *cell,
                                struct criterion *row)
{
    if (!strchr(cell->text, '%'))
        return read_limit(table, cell, "GB/s", &row->min_busbw_gb_s);
    if (row->test != TEST_LINKS)
        return "is a share, which only a link row can have; give it in GB/s";
    const char *cause = read_limit(table, cell, "%", &row->min_nic_percent);
    return !cause && row->min_nic_percent > 100 ? "is more than the NIC's whole rate" : cause;
}

static const char *read_count(const struct table *table, const struct table_cell *cell,
                              int64_t *count)
{
    const char *cause =
        table_is_blank(cell->text) ? NULL : number_whole(&table->style, cell->text, count);
    return !cause && *count == 0 ? "fits no run; leave the cell empty for any number" : cause;
}

// Whatever this option takes.
static bool read_choices(const struct table *table, const struct table_cell *cell, const char *flag,
                         uint64_t *set)
{
    if (table_is_blank(cell->text))
        return true;
    const struct option_spec *spec = option_find(flag);
    struct options options = {0};
    struct text why = {0};
    bool known = option_read(spec, table->format->context, cell->text, &options, &why);
    text_free(&why);
    *set = cell->column == DTYPE ? options.dtypes : options.ops;
    return known || refuse_name(table, cell, spec->names);
}

static bool read_row(const struct table *table, const struct table_cell *cells,
                     struct criterion *row)
{
    enum { SOURCE_BYTES = 140 }; // which leaves room for the file's name
    const struct catalog *catalog = table->format->context;
    struct row_kind kind = find_kind(catalog, cells[COLLECTIVE].text);
    if (!kind.name)
        return refuse_name(table, &cells[COLLECTIVE], catalog->collectives);
    *row = (struct criterion){.test = kind.test,
                              .line = cells[COLLECTIVE].line,
                              .bytes = NONE,
                              .min_tflops = NAN,
                              .min_nic_percent = NAN,
                              .min_busbw_gb_s = NAN,
                              .max_time_us = NAN,
                              .ranks = NONE,
                              .nodes = NONE};
    PUT(row->collective, "%s", kind.name);
    PUT(row->device, "%s", table_is_blank(cells[DEVICE].text) ? "" : cells[DEVICE].text);
    text_put(row->source, SOURCE_BYTES + 1, "%s", cells[SOURCE].text);

    const char *size_cause = kind.test == TEST_BANDWIDTH
                                 ? number_size(&table->style, cells[BYTES].text, &row->bytes)
                                 : NULL;
    bool device_fits = strlen(cells[DEVICE].text) < sizeof row->device;
    const char *const causes[] = {
        [BYTES] = size_cause || row->bytes != 0 ? size_cause : "is not above 0",
        [MIN_BUSBW] = read_minimum(table, &cells[MIN_BUSBW], row),
        [MAX_TIME] = read_limit(table, &cells[MAX_TIME], "us", &row->max_time_us),
        [MIN_TFLOPS] = read_limit(table, &cells[MIN_TFLOPS], "TFLOPS", &row->min_tflops),
        [RANKS] = read_count(table, &cells[RANKS], &row->ranks),
        [NODES] = read_count(table, &cells[NODES], &row->nodes),
        [DEVICE] = device_fits ? NULL : "is longer than any device's name",
    };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (!table_check(table, &cells[i], causes[i]))
            return false;
    unsigned limits = 0;
    for (int column = MIN_BUSBW; column <= MIN_TFLOPS; column++)
        limits |= (unsigned)!table_is_blank(cells[column].text) << column;
    if (limits == 0 || (limits & ~kind.limits))
        return table_refuse(table, row->line, "the row gives %s; %s takes %s",
                            limits ? "a limit that cannot apply" : "no limit", kind.name,
                            kind.takes);
    if (row->ranks != NONE && row->nodes > row->ranks)
        return table_refuse(table, row->line,
                            "the row has more nodes than ranks, and so fits no run");
    return read_choices(table, &cells[DTYPE], "-d", &row->dtypes) &&
           read_choices(table, &cells[OP], "-o", &row->ops);
}

bool criteria_read(struct criteria *criteria, const struct catalog *catalog, const char *file,
                   const char *bytes, size_t size, struct text *problem)
{
    *criteria = (struct criteria){.name = file};
    const struct table_format format = {COLUMNS, COUNT_OF(COLUMNS), CRITERIA_MAX_ROWS,
                                        is_row,  catalog,           check_heading};
    struct table table = {&format, file, problem};
    bool ok = table_read(&table, bytes, size);
    if (ok && table.positions[MIN_BUSBW] == NONE && table.positions[MAX_TIME] == NONE &&
        table.positions[MIN_TFLOPS] == NONE)
        ok = table_refuse(
            &table, table.header_line,
            "the header has neither 'min_busbw_gb_s' nor 'max_time_us' nor 'min_tflops'");
    for (int row = 0; ok && row < table.row_count; row++)
        ok = read_row(&table, table_row(&table, row), APPEND(criteria->rows, criteria->count));
    table_free(&table);
    if (!ok)
        criteria_free(criteria);
    return ok;
}
