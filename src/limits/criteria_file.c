#include "limits/criteria_file.h"

#include "base/alloc.h"
#include "cli/table.h"
#include "table/table.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum column { COLLECTIVE, BYTES, MIN_BUSBW, MAX_TIME, RANKS, NODES, DEVICE, DTYPE, OP, SOURCE };

// Wide, since a limit that is ignored is a pass that was not earned.
static const char LIKE_MIN_BUSBW[] = "!*measured* !*mem* !*hbm* min*bw* min*bandwidth* min*gb* "
                                     "min*gib* busbw* required*bw* target*bw*";
static const char LIKE_MAX_TIME[] =
    "!*[cg]pus !*status !*runtime !*walltime !*timestamp* max*time* max*lat* max*us latency*max* "
    "time*max* latencylimit* timelimit?s";

static const struct table_column COLUMNS[] = {
    [COLLECTIVE] = {"collective", .required = true},
    [BYTES] = {"bytes", .required = true, .numeric = true},
    [MIN_BUSBW] = {"min_busbw_gb_s", .numeric = true, .lookalikes = LIKE_MIN_BUSBW},
    [MAX_TIME] = {"max_time_us", .numeric = true, .lookalikes = LIKE_MAX_TIME},
    [RANKS] = {"ranks", .numeric = true, .lookalikes = "rank nranks numranks rankcount worldsize"},
    [NODES] = {"nodes", .numeric = true, .lookalikes = "node nnodes numnodes nodecount"},
    [DEVICE] = {"device", .lookalikes = "devices devicename"},
    [DTYPE] = {"dtype", .lookalikes = "dtypes datatype"},
    [OP] = {"op", .lookalikes = "ops redop"},
    [SOURCE] = {"source"},
};

struct reader {
    struct table table;
    const struct catalog *catalog;
    struct text *problem;
    int row;
};

// NULL if it is empty, or says in words that it sets nothing.
static const struct table_cell *filled_cell(const struct reader *reader, enum column column)
{
    static const char *const blanks[] = {"",   "-",   "\u2013", "\u2014", "*",   "n/a",
                                         "na", "any", "all",    "none",   "null"};
    const struct table_cell *cell = table_cell(&reader->table, reader->row, column);
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (strcasecmp(cell->text, blanks[i]) == 0)
            return NULL;
    return cell;
}

static bool refuse(const struct reader *reader, const struct table_cell *cell, const char *cause)
{
    return table_refuse_cell(&reader->table, cell, reader->problem, cause);
}

static bool refuse_name(const struct reader *reader, const struct table_cell *cell,
                        const char *const *names)
{
    struct text cause = {0};
    text_add(&cause, "is not one of ");
    option_list_offers(&(struct option_spec){0}, names, ", ", &cause);
    refuse(reader, cell, cause.chars);
    text_free(&cause);
    return false;
}

// Also as nccl-tests and PyTorch spell it: all_reduce_perf, all_reduce, AllReduce.
static bool name_collective(const struct catalog *catalog, const char *text, char name[NAME_BYTES])
{
    size_t length = 0;
    for (; *text && length + 1 < NAME_BYTES; text++)
        if (!strchr("_- ", *text))
            name[length++] = (char)tolower((unsigned char)*text);
    name[length] = '\0';
    if (length > 4 && strcmp(name + length - 4, "perf") == 0)
        name[length - 4] = '\0';
    return name_index(catalog->collectives, name) != NONE;
}

static bool is_row(const char *const *cells, const void *catalog)
{
    char name[NAME_BYTES];
    return name_collective(catalog, cells[COLLECTIVE], name) &&
           isdigit((unsigned char)cells[BYTES][0]) && (*cells[MIN_BUSBW] || *cells[MAX_TIME]);
}

static bool read_collective(const struct reader *reader, struct criterion *row)
{
    const struct table_cell *cell = table_cell(&reader->table, reader->row, COLLECTIVE);
    return name_collective(reader->catalog, cell->text, row->collective) ||
           refuse_name(reader, cell, reader->catalog->collectives);
}

static bool read_bytes(const struct reader *reader, struct criterion *row)
{
    const struct table_cell *cell = table_cell(&reader->table, reader->row, BYTES);
    return table_size(&reader->table, cell, &row->bytes, reader->problem) &&
           (row->bytes > 0 || refuse(reader, cell, "is not above 0"));
}

static bool read_limit(const struct reader *reader, enum column column, const char *unit,
                       double *limit)
{
    const struct table_cell *cell = filled_cell(reader, column);
    *limit = NAN;
    if (cell && !table_number(&reader->table, cell, unit, limit, reader->problem))
        return false;
    return column != MAX_TIME || *limit != 0 ||
           refuse(reader, cell, "can never be met; leave the cell empty for no limit");
}

static bool read_count(const struct reader *reader, enum column column, int64_t *count)
{
    const struct table_cell *cell = filled_cell(reader, column);
    *count = NONE;
    if (cell && !table_integer(&reader->table, cell, count, reader->problem))
        return false;
    return *count != 0 || refuse(reader, cell, "fits no run; leave the cell empty for any number");
}

// Whatever the option with this letter takes.
static bool read_choices(const struct reader *reader, enum column column, char letter,
                         uint64_t *set)
{
    const struct table_cell *cell = filled_cell(reader, column);
    if (!cell)
        return true;
    const struct option_spec *spec = option_table;
    while (spec->letter != letter)
        spec++;
    struct options options = {0};
    struct text why = {0};
    bool known = option_read(spec, reader->catalog, cell->text, &options, &why);
    text_free(&why);
    *set = column == DTYPE ? options.dtypes : options.ops;
    return known || refuse_name(reader, cell, spec->names);
}

static bool read_words(const struct reader *reader, struct criterion *row)
{
    const struct table_cell *device = filled_cell(reader, DEVICE);
    if (device && strlen(device->text) >= sizeof row->device)
        return refuse(reader, device, "is longer than any device's name");
    PUT(row->device, "%s", device ? device->text : "");
    // It leaves room for the file's name.
    const char *source = table_cell(&reader->table, reader->row, SOURCE)->text;
    PUT(row->source, "%.*s", table_text_within(source, 140), source);
    return true;
}

static bool read_row(const struct reader *reader, struct criterion *row)
{
    row->line = table_cell(&reader->table, reader->row, COLLECTIVE)->line;
    bool read = read_collective(reader, row) && read_bytes(reader, row) &&
                read_limit(reader, MIN_BUSBW, "GB/s", &row->min_busbw_gb_s) &&
                read_limit(reader, MAX_TIME, "us", &row->max_time_us) &&
                read_count(reader, RANKS, &row->ranks) && read_count(reader, NODES, &row->nodes) &&
                read_choices(reader, DTYPE, 'd', &row->dtypes) &&
                read_choices(reader, OP, 'o', &row->ops) && read_words(reader, row);
    if (read && isnan(row->min_busbw_gb_s) && isnan(row->max_time_us))
        return table_refuse_line(&reader->table, row->line, reader->problem,
                                 "the row gives neither min_busbw_gb_s nor max_time_us");
    if (read && row->ranks != NONE && row->nodes > row->ranks)
        return table_refuse_line(&reader->table, row->line, reader->problem,
                                 "the row has more nodes than ranks, and so fits no run");
    return read;
}

bool criteria_read(struct criteria *criteria, const struct catalog *catalog, const char *file,
                   const char *bytes, size_t size, struct text *problem)
{
    *criteria = (struct criteria){.name = file};
    struct reader reader = {.catalog = catalog, .problem = problem};
    struct table *table = &reader.table;
    const struct table_format format = {COLUMNS, COUNT_OF(COLUMNS), CRITERIA_MAX_ROWS, is_row,
                                        catalog};
    bool read = table_read(table, &format, file, bytes, size, problem);
    if (read && !table_has_column(table, MIN_BUSBW) && !table_has_column(table, MAX_TIME))
        read = table_refuse_line(table, table->header_line, problem,
                                 "the header has neither 'min_busbw_gb_s' nor 'max_time_us'");
    for (; read && reader.row < table->row_count; reader.row++)
        read = read_row(&reader, APPEND(criteria->rows, criteria->count));
    table_free(table);
    if (!read)
        criteria_free(criteria);
    return read;
}
