#include "suite/replay/model/model_file.h"

#include "base/alloc.h"
#include "base/names.h"
#include "table/heading.h"
#include "table/numeral.h"
#include "table/table.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { COLUMN_NAME, COLUMN_SHAPE, COLUMN_GROUP };
static const struct table_column COLUMNS[] = {
    [COLUMN_NAME] = {"name", .required = true},
    [COLUMN_SHAPE] = {"shape", .required = true, .numeric = true},
    [COLUMN_GROUP] = {"group", .lookalikes = "group*"},
};

static const char NOT_A_SHAPE[] = "is not a shape such as 2048 or 8192x2048";
static const char HAS_NO_ELEMENTS[] = "has a dimension of 0";
static const char TOO_LARGE[] = "overflows: a model can have 2^50 parameters at most";

struct dimensions {
    int count;
    uint64_t rows, row_elements;
};

static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " ");
    return text_take(at, word);
}

// These return NULL, or what is wrong.
static const char *take_dimension(const char **at, struct dimensions *shape)
{
    if (take(at, "-"))
        return isdigit((unsigned char)**at) ? "has a negative dimension" : NOT_A_SHAPE;
    if (!isdigit((unsigned char)**at))
        return NOT_A_SHAPE;
    uint64_t length = 0;
    for (; isdigit((unsigned char)**at) && length <= MOST_MODEL_PARAMETERS; ++*at)
        length = 10 * length + (uint64_t)(**at - '0');
    if (length == 0)
        return HAS_NO_ELEMENTS;
    uint64_t *product = shape->count++ == 0 ? &shape->rows : &shape->row_elements;
    return __builtin_mul_overflow(*product, length, product) || *product > MOST_MODEL_PARAMETERS
               ? TOO_LARGE
               : NULL;
}

static const char *read_product(const char *at, struct dimensions *shape)
{
    const char *cause;
    do
        cause = take_dimension(&at, shape);
    while (!cause && (take(&at, "x") || take(&at, "*") || take(&at, "\u00d7")));
    return cause ? cause : *at ? NOT_A_SHAPE : NULL;
}

// As Python prints it: [8192, 2048], (2048,) or torch.Size([]).
static const char *read_sequence(const char *at, struct dimensions *shape)
{
    bool is_wrapped = take(&at, "torch.Size(");
    const char *closer = take(&at, "[") ? "]" : take(&at, "(") ? ")" : NULL;
    if (!closer)
        return NOT_A_SHAPE;
    for (bool has_comma = true; !take(&at, closer); has_comma = take(&at, ",")) {
        const char *cause = has_comma ? take_dimension(&at, shape) : NOT_A_SHAPE;
        if (cause)
            return cause;
    }
    return (is_wrapped && !take(&at, ")")) || *at ? NOT_A_SHAPE : NULL;
}

static const char *read_dimensions(const char *text, struct dimensions *shape)
{
    return (strpbrk(text, "[(") ? read_sequence : read_product)(text, shape);
}

// A title such as "Layers,24" must not count, so it takes two dimensions or a name like "fc.bias".
static bool is_row(const char *const *cells, const void *unused)
{
    (void)unused;
    const char *name = cells[COLUMN_NAME];
    struct dimensions shape = {.rows = 1, .row_elements = 1};
    return *name && !strchr(name, ' ') && !read_dimensions(cells[COLUMN_SHAPE], &shape) &&
           (shape.count > 1 || heading_matches(name, "*weight *bias"));
}

static const struct table_format FORMAT = {COLUMNS, COUNT_OF(COLUMNS), .max_rows = 1000000, is_row};

// To a spreadsheet, a shape of one dimension is a number, which it may save as 2,048 or 2048.0.
static bool is_formatted_number(const char *text)
{
    struct numeral numeral;
    return text[strspn(text, "0123456789")] && numeral_read(text, &numeral) && !*numeral.suffix;
}

// "64,128" is a length to a spreadsheet, and two dimensions to a programmer.
static bool could_be_a_list(const char *text)
{
    bool has_mark = false;
    for (const char *at = text; (at = strpbrk(at, ", ")); at++) {
        if (at[1] == '0')
            return false;
        has_mark = true;
    }
    return has_mark && !strchr(text, '.');
}

struct reader {
    struct table table;
    bool writes_products; // so a comma in this file does not separate dimensions
    struct text *problem;
};

static bool read_shape(const struct reader *reader, const struct table_cell *cell,
                       struct dimensions *shape)
{
    const struct table *table = &reader->table;
    struct text *problem = reader->problem;
    *shape = (struct dimensions){.rows = 1, .row_elements = 1};
    const char *cause;
    if (is_formatted_number(cell->text) && could_be_a_list(cell->text) &&
        !reader->writes_products) {
        cause = "could be one dimension or several; drop the separator, or write x in its place";
    } else if (is_formatted_number(cell->text)) {
        int64_t length = 0;
        if (!table_integer(table, cell, &length, problem))
            return false;
        shape->rows = (uint64_t)length;
        cause = length == 0 ? HAS_NO_ELEMENTS : NULL;
    } else {
        cause = read_dimensions(cell->text, shape);
    }
    return !cause || table_refuse_cell(table, cell, problem, cause);
}

static bool is_total(const char *name)
{
    return strcasecmp(name, "total") == 0 || strcasecmp(name, "sum") == 0;
}

// Taken for a block, the root would be gathered twice.
static const char *block_of(const char *group)
{
    static const char *const NO_BLOCK[] = {"root", "none", "null", "nan", "na", "n/a", "-"};
    for (size_t i = 0; i < COUNT_OF(NO_BLOCK); i++)
        if (strcasecmp(group, NO_BLOCK[i]) == 0)
            return "";
    return group;
}

static bool read_tensor(struct model *model, const struct reader *reader, int row)
{
    const struct table *table = &reader->table;
    const struct table_cell *cell = table_cell(table, row, COLUMN_SHAPE);
    const struct table_cell *name = table_cell(table, row, COLUMN_NAME);
    if (is_total(name->text) && !cell->text[0])
        return true;
    struct dimensions shape;
    if (!read_shape(reader, cell, &shape))
        return false;
    if (!name->text[0])
        return table_refuse_cell(table, name, reader->problem, "");
    if (is_total(name->text) && shape.row_elements == 1)
        return shape.rows == model->parameters ||
               table_refuse_cell(
                   table, name, reader->problem,
                   "looks like a total, but not of the rows above; remove or rename it");
    return model_add(model, name->text, block_of(table_cell(table, row, COLUMN_GROUP)->text),
                     shape.rows, shape.row_elements) ||
           table_refuse_cell(table, cell, reader->problem, TOO_LARGE);
}

bool model_read(struct model *model, const char *file, const char *bytes, size_t size,
                struct text *problem)
{
    struct reader reader = {.problem = problem};
    bool ok = table_read(&reader.table, &FORMAT, file, bytes, size, problem);
    for (int row = 0; ok && row < reader.table.row_count; row++)
        reader.writes_products |=
            strchr(table_cell(&reader.table, row, COLUMN_SHAPE)->text, 'x') != NULL;
    for (int row = 0; ok && row < reader.table.row_count; row++)
        ok = read_tensor(model, &reader, row);
    if (ok && model->tensor_count == 0)
        ok = table_refuse_line(&reader.table, 0, problem, "has a total, but no tensor");
    table_free(&reader.table);
    return ok;
}
