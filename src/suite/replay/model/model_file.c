#include "suite/replay/model/model.h"

#include "table/table.h"

#include <fnmatch.h>

enum { NAME, SHAPE, GROUP, FROZEN, IS_FROZEN, TRAINABLE, REQUIRES_GRAD };
static const struct table_column COLUMNS[] = {
    [NAME] = {"name", .required = true},
    [SHAPE] = {"shape", .required = true, .numeric = true},
    [GROUP] = {"group", .lookalikes = "group*"},
    [FROZEN] = {"frozen"},
    [IS_FROZEN] = {"is_frozen"},
    [TRAINABLE] = {"trainable"},
    [REQUIRES_GRAD] = {"requires_grad"},
};

static const char DIGITS[] = "0123456789";
static const char NOT_A_SHAPE[] = "is not a shape such as 2048 or 8192x2048";
static const char TOO_LARGE[] = "overflows: a model can have 2^50 parameters at most";
static const char *const TOTALS[] = {"total", "sum", NULL};
// Taken for a block, the root would be gathered twice.
static const char *const ROOTS[] = {"", "root", "none", "null", "nan", "na", "n/a", "-", NULL};
static const char *const YES[] = {"yes", "y", "true", "1", "1.0", "x", NULL};
static const char *const NO[] = {"no", "n", "false", "0", "0.0", "-", NULL};

struct shape {
    int dimensions;
    uint64_t rows, row_elements;
};

static bool take(const char **at, const char *word)
{
    *at += strspn(*at, " ");
    return text_take(at, word);
}

// These return NULL, or what is wrong.
static const char *add_dimension(struct shape *shape, uint64_t length)
{
    uint64_t *product = shape->dimensions++ == 0 ? &shape->rows : &shape->row_elements;
    if (__builtin_mul_overflow(*product, length, product) || *product > MOST_MODEL_PARAMETERS)
        return TOO_LARGE;
    return length == 0 ? "has a dimension of 0" : NULL;
}

static const char *take_dimension(const char **at, struct shape *shape)
{
    bool is_negative = take(at, "-");
    if (strspn(*at, DIGITS) == 0)
        return NOT_A_SHAPE;
    return is_negative ? "has a negative dimension"
                       : add_dimension(shape, strtoull(*at, (char **)at, 10));
}

// 8192x2048, or as Python prints it: [8192, 2048], (2048,) or torch.Size([]).
static const char *read_dimensions(const char *at, struct shape *shape)
{
    bool is_wrapped = take(&at, "torch.Size(");
    const char *closer = take(&at, "[") ? "]" : take(&at, "(") ? ")" : NULL;
    for (bool has_more = true; closer ? !take(&at, closer) : has_more;) {
        const char *cause = has_more ? take_dimension(&at, shape) : NOT_A_SHAPE;
        if (cause)
            return cause;
        has_more =
            closer ? take(&at, ",") : take(&at, "x") || take(&at, "*") || take(&at, "\u00d7");
    }
    return (is_wrapped && !take(&at, ")")) || *at ? NOT_A_SHAPE : NULL;
}

// A title such as "Cluster,4x8" has a shape too, so only a name like a tensor's makes a row.
static bool is_row(const struct table_cell *cells, const void *unused)
{
    (void)unused;
    static const char MATRICES[] =
        "? w? wte wpe emb *embed* head lmhead fc* conv conv? linear* *proj";
    const char *name = cells[NAME].text;
    struct shape shape = {0, 1, 1};
    if (!*name || strchr(name, ' ') || read_dimensions(cells[SHAPE].text, &shape))
        return false;
    bool is_matrix = heading_matches(name, MATRICES) || fnmatch("*.[A-Za-z_]*", name, 0) == 0 ||
                     fnmatch("*[a-z].[0-9]*", cells[GROUP].text, 0) == 0;
    return heading_matches(name, "*weight *bias") || (is_matrix && shape.dimensions > 1);
}

static const struct table_format FORMAT = {COLUMNS, COUNT_OF(COLUMNS), .max_rows = 1000000, is_row};

// What the whole file shows, which settles rows that could be read in two ways.
struct conventions {
    bool writes_products;    // so a comma in a shape does not separate dimensions
    bool names_groups;       // with more than digits
    bool counts_groups;      // it has both group 1 and group 2
    bool marks_trained;      // a listing of a state_dict says that no tensor is
    int widest_numbered_row; // of those where a shape that is surely whole comes before a number
    double last_group;       // the greatest number among the groups of those rows
};

static double group_number(const struct table_cell *cells)
{
    return cells[GROUP].is_digits ? strtod(cells[GROUP].text, NULL) : NONE;
}

static bool is_trainable(const struct table_cell *cells, const char *const *answers)
{
    return name_is_among(answers, cells[TRAINABLE].text) ||
           name_is_among(answers, cells[REQUIRES_GRAD].text);
}

static struct conventions conventions_of(const struct table *table)
{
    struct conventions conventions = {0};
    bool has_one = false, has_two = false;
    for (int row = 0; row < table->row_count; row++) {
        const struct table_cell *cells = table_row(table, row), *shape = &cells[SHAPE];
        conventions.writes_products |= strchr(shape->text, 'x') != NULL;
        conventions.names_groups |=
            !cells[GROUP].is_digits && !name_is_among(ROOTS, cells[GROUP].text);
        conventions.marks_trained |= is_trainable(cells, YES);
        has_one |= group_number(cells) == 1;
        has_two |= group_number(cells) == 2;
        int width = shape->row_width > table->header_width ? shape->row_width : table->header_width;
        bool is_whole =
            !shape->is_digits || strcmp(cells[GROUP].text, "0") == 0; // no dimension is 0
        if (!is_whole || !shape->next_is_digits)
            continue;
        conventions.last_group = fmax(conventions.last_group, group_number(cells));
        if (width > conventions.widest_numbered_row)
            conventions.widest_numbered_row = width;
    }
    conventions.counts_groups = has_one && has_two && !conventions.names_groups;
    return conventions;
}

// In w,512,128 the 128 is a second dimension, unless the file shows that its column holds such
// numbers: by other rows, or by its heading in a table whose rows are all as wide.
static bool may_be_split(const struct table *table, const struct conventions *conventions,
                         const struct table_cell *cells)
{
    static const char COUNTS[] = "*numel* *elem* *param* *count *size* *bytes* *[kmg]b *[kmg]ib "
                                 "*layer* *block* *index *idx *id no order ndim* dims rank row "
                                 "frozen";
    const struct table_cell *shape = &cells[SHAPE];
    if (!shape->is_digits || !shape->next_is_digits)
        return false;
    int next = table->positions[SHAPE] + 1;
    bool is_group = next == table->positions[GROUP];
    if (is_group && group_number(cells) > conventions->last_group + table->row_count)
        return true;
    if (shape->row_width <= conventions->widest_numbered_row)
        return false;
    if (shape->row_width > table->header_width || shape->row_width != table->narrowest_row)
        return true;
    return is_group ? !conventions->counts_groups
                    : !heading_matches(table->headings[next], COUNTS) ||
                          (conventions->names_groups && cells[GROUP].is_digits);
}

// "64,128" is a length to a spreadsheet, and two dimensions to a programmer.
static bool could_be_a_list(const char *text)
{
    return strpbrk(text, ", ") && !strchr(text, '.') && !strstr(text, ",0") && !strstr(text, " 0");
}

static const char *read_shape(const struct table *table, const struct conventions *conventions,
                              const struct table_cell *cells, struct shape *shape)
{
    const char *text = cells[SHAPE].text;
    if (may_be_split(table, conventions, cells))
        return "and the number after it may be one shape; join them with x, as in 512x128, or put "
               "the shape in quotes";
    if (!text[strspn(text, DIGITS)] || !number_is_bare(text))
        return read_dimensions(text, shape);
    if (could_be_a_list(text) && !conventions->writes_products)
        return "could be one dimension or several; drop the separator, or write x in its place";
    // To a spreadsheet, a shape of one dimension is a number, which it may save as 2,048 or 2048.0.
    int64_t length = 0;
    const char *cause = number_whole(&table->style, text, &length);
    return cause ? cause : add_dimension(shape, (uint64_t)length);
}

// The columns of other programs' listings count where they are clear, and are never refused.
static bool read_frozen(const struct table *table, const struct conventions *conventions,
                        const struct table_cell *cells, bool *is_frozen)
{
    const char *own = cells[FROZEN].text;
    *is_frozen = *own ? name_is_among(YES, own)
                      : name_is_among(YES, cells[IS_FROZEN].text) ||
                            (conventions->marks_trained && is_trainable(cells, NO));
    return !*own || *is_frozen || name_is_among(NO, own) ||
           table_check(table, &cells[FROZEN], "is neither yes nor no");
}

static bool read_tensor(struct model *model, const struct table *table,
                        const struct conventions *conventions, const struct table_cell *cells)
{
    const char *name = cells[NAME].text;
    bool is_total = name_is_among(TOTALS, name);
    if (is_total && !*cells[SHAPE].text)
        return true;
    struct shape shape = {0, 1, 1};
    if (!table_check(table, &cells[SHAPE], read_shape(table, conventions, cells, &shape)) ||
        !table_check(table, &cells[NAME], *name ? NULL : "is empty"))
        return false;
    if (is_total && shape.row_elements == 1)
        return shape.rows == model->parameters ||
               table_check(table, &cells[NAME],
                           "looks like a total, but not of the rows above; remove or rename it");
    bool is_frozen = false;
    if (!read_frozen(table, conventions, cells, &is_frozen))
        return false;
    char *group = heading_fold(cells[GROUP].text);
    bool fits = model_add(model, name_is_among(ROOTS, group) ? "" : group, shape.rows,
                          shape.row_elements, is_frozen);
    free(group);
    return fits || table_check(table, &cells[SHAPE], TOO_LARGE);
}

bool model_read(struct model *model, const char *file, const char *bytes, size_t size,
                struct text *problem)
{
    struct table table = {&FORMAT, file, problem};
    bool ok = table_read(&table, bytes, size);
    struct conventions conventions = conventions_of(&table);
    for (int row = 0; ok && row < table.row_count; row++)
        ok = read_tensor(model, &table, &conventions, table_row(&table, row));
    if (ok && model->tensor_count == 0)
        ok = table_refuse(&table, 0, "has a total, but no tensor");
    if (ok && model_last_trained(model) == NONE)
        ok = table_refuse(&table, 0, "has only frozen tensors, so there is no training step");
    table_free(&table);
    return ok;
}
