#include "cli/size.h"
#include "table/heading.h"
#include "table/numeral.h"
#include "table/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char AMBIGUOUS[] = "could have decimals or a thousands separator; write it without "
                                "the separator, or with one more decimal";

// Decides whether the mark in a number like 1,500 is decimal. False if the file does not show it.
static bool settle_mark(const struct table *table, struct numeral *numeral)
{
    if (!numeral->may_group)
        return true;
    bool is_comma = numeral->mark == ',';
    struct mark_uses own = is_comma ? table->comma : table->point;
    struct mark_uses other = is_comma ? table->point : table->comma;
    bool seems_decimal = own.before_decimals || other.between_thousands;
    if (own.between_thousands && !seems_decimal) {
        numeral->decimals = 0;
        return true;
    }
    // Spreadsheets separate with semicolons where the comma is the decimal mark.
    bool is_usual = is_comma == (table->separator == ';');
    return (seems_decimal || is_usual) && !own.between_thousands && !other.before_decimals;
}

static bool refuse_malformed(const struct table *table, const struct table_cell *cell,
                             struct text *problem, const char *cause)
{
    struct numeral numeral;
    bool negative = cell->text[0] == '-' && numeral_read(cell->text + 1, &numeral);
    return table_refuse_cell(table, cell, problem, negative ? "is negative" : cause);
}

static bool is_unit(const char *suffix, const char *unit)
{
    const char *rest = unit[0] == 'u' ? after_micro_sign(suffix) : NULL;
    return rest ? strcmp(rest, unit + 1) == 0 : strcmp(suffix, unit) == 0;
}

bool table_speaks_of_bits(const char *text)
{
    return strstr(text, "Gb/s");
}

bool table_number(const struct table *table, const struct table_cell *cell, const char *unit,
                  double *value, struct text *problem)
{
    if (table_speaks_of_bits(cell->text))
        return table_refuse_cell(table, cell, problem, "is in bits; divide it by 8, for GB/s");
    struct numeral numeral;
    if (!numeral_read(cell->text, &numeral) ||
        (*numeral.suffix && (!unit || !is_unit(numeral.suffix, unit))))
        return refuse_malformed(table, cell, problem, "is not a number");
    if (!settle_mark(table, &numeral))
        return table_refuse_cell(table, cell, problem, AMBIGUOUS);
    // With no decimal mark, strtod reads the same in every locale.
    char plain[sizeof numeral.digits + 16];
    PUT(plain, "%se%d", numeral.digits, numeral.exponent - numeral.decimals);
    *value = strtod(plain, NULL);
    return isfinite(*value) || table_refuse_cell(table, cell, problem, "is too large");
}

// Returns NULL, or what is wrong.
static const char *to_whole(const struct table *table, struct numeral *numeral, int64_t *value)
{
    bool is_settled = settle_mark(table, numeral);
    int length = (int)strlen(numeral->digits);
    int decimals = numeral->decimals - numeral->exponent;
    if (decimals < 0)
        return "has lost digits, as a spreadsheet shortens a long number; write it in full";
    bool whole =
        decimals <= length && (int)strspn(numeral->digits + length - decimals, "0") == decimals;
    // 1,024 can only be 1024, but 8,000 can be 8 too.
    if (whole && !is_settled)
        return AMBIGUOUS;
    if (!whole && !numeral->may_group)
        return "is not a whole number";
    if (whole)
        numeral->digits[length - decimals] = '\0';
    *value = 0;
    return numeral->digits[0] ? size_parse(numeral->digits, value) : NULL;
}

bool table_integer(const struct table *table, const struct table_cell *cell, int64_t *value,
                   struct text *problem)
{
    struct numeral numeral;
    if (!numeral_read(cell->text, &numeral) || *numeral.suffix)
        return refuse_malformed(table, cell, problem, "is not a whole number");
    const char *cause = to_whole(table, &numeral, value);
    return !cause || table_refuse_cell(table, cell, problem, cause);
}

static const char *to_scaled(const struct table *table, struct numeral *numeral, int64_t *bytes)
{
    if (!settle_mark(table, numeral))
        return AMBIGUOUS;
    int whole = (int)strlen(numeral->digits) - numeral->decimals;
    char plain[sizeof numeral->digits + 16];
    PUT(plain, "%.*s.%s %.8s", whole, numeral->digits, numeral->digits + whole, numeral->suffix);
    return size_parse(plain, bytes);
}

bool table_size(const struct table *table, const struct table_cell *cell, int64_t *bytes,
                struct text *problem)
{
    static const char not_a_size[] = "is not a size such as 8, 64K or 8 GiB";
    struct numeral numeral;
    if (!numeral_read(cell->text, &numeral))
        return refuse_malformed(table, cell, problem, not_a_size);
    const char *suffix = numeral.suffix;
    const char *cause = not_a_size;
    if (!*suffix || strcasecmp(suffix, "B") == 0 || strcasecmp(suffix, "bytes") == 0)
        cause = to_whole(table, &numeral, bytes);
    else if (!numeral.has_exponent)
        cause = to_scaled(table, &numeral, bytes);
    return !cause || table_refuse_cell(table, cell, problem, cause);
}
