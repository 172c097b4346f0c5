#include "table/number.h"

#include "base/text.h"
#include "cli/size.h"
#include "table/heading.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

static const char DIGITS[] = "0123456789";
static const char NOT_WHOLE[] = "is not a whole number";
static const char AMBIGUOUS[] = "could have decimals or a thousands separator; write it without "
                                "the separator, or with one more decimal";

struct numeral {
    char digits[48];       // without any mark
    int length, decimals;  // how many there are, and how many of them follow `mark`
    char mark, group_mark; // before the decimals, and between thousands; 0 for none
    bool may_group;        // as in 1,500: `mark` could also separate thousands
    bool has_exponent;
    int exponent;
    const char *suffix; // the rest of the text
};

// False if there are too many.
static bool take_digits(const char **at, struct numeral *numeral)
{
    for (; isdigit((unsigned char)**at); ++*at) {
        if (numeral->length + 1 == sizeof numeral->digits)
            return false;
        numeral->digits[numeral->length++] = **at;
    }
    return true;
}

// False unless `text` starts with a number.
static bool read_numeral(const char *text, struct numeral *numeral)
{
    *numeral = (struct numeral){0};
    const char *at = text + (*text == '+');
    bool fits = take_digits(&at, numeral);
    bool can_group = numeral->length >= 1 && numeral->length <= 3 && numeral->digits[0] != '0';
    if (can_group && *at && strchr(".,'_ ", *at) && strspn(at + 1, DIGITS) == 3) {
        // A point or a comma surely separates thousands only if another mark follows.
        numeral->may_group = strchr(".,", *at) && at[4] != '.' && at[4] != ',';
        numeral->group_mark = (char)(numeral->may_group ? 0 : *at);
    }
    while (fits && *at && *at == numeral->group_mark && strspn(at + 1, DIGITS) == 3) {
        at++;
        fits = take_digits(&at, numeral);
    }
    if ((*at == '.' || *at == ',') && *at != numeral->group_mark) {
        numeral->mark = *at++;
        numeral->decimals = (int)strspn(at, DIGITS);
        fits = fits && take_digits(&at, numeral);
    }
    size_t power = *at == 'e' || *at == 'E' ? strspn(at + 1 + strspn(at + 1, "+-"), DIGITS) : 0;
    if (power >= 1 && power <= 3) {
        numeral->exponent = (int)strtol(at + 1, (char **)&at, 10);
        numeral->has_exponent = true;
        numeral->may_group = false;
    }
    numeral->suffix = at + strspn(at, " ");
    return fits && numeral->length > 0 && strspn(numeral->suffix, "0123456789.,'_+-") == 0;
}

void number_note_style(struct number_style *style, const char *text)
{
    struct numeral numeral;
    if (!read_numeral(text, &numeral) || numeral.may_group)
        return;
    style->point.before_decimals |= numeral.mark == '.';
    style->comma.before_decimals |= numeral.mark == ',';
    style->point.between_thousands |= numeral.group_mark == '.';
    style->comma.between_thousands |= numeral.group_mark == ',';
}

bool number_is_bare(const char *text)
{
    struct numeral numeral;
    return read_numeral(text, &numeral) && !*numeral.suffix;
}

bool number_is_figure(const char *text)
{
    struct numeral numeral;
    return read_numeral(text + strspn(text, "<>=~\u2264\u2265 "), &numeral) &&
           (!*numeral.suffix || *numeral.suffix == '%' ||
            heading_matches(numeral.suffix, "s [num]s *sec *secs [kmgt]b*s [kmgt]ib*s [kmgt]bit "
                                            "[gtp]flop*"));
}

// Decides whether the mark in a number like 1,500 is decimal. False if the file does not show it.
static bool settle_mark(const struct number_style *style, struct numeral *numeral)
{
    if (!numeral->may_group)
        return true;
    struct mark_uses own = numeral->mark == ',' ? style->comma : style->point;
    struct mark_uses other = numeral->mark == ',' ? style->point : style->comma;
    bool seems_decimal = own.before_decimals || other.between_thousands;
    if (own.between_thousands && !seems_decimal) {
        numeral->decimals = 0;
        return true;
    }
    return (seems_decimal || numeral->mark == style->usual_mark) && !own.between_thousands &&
           !other.before_decimals;
}

static const char *malformed(const char *text, const char *cause)
{
    return *text == '-' && read_numeral(text + 1, &(struct numeral){0}) ? "is negative" : cause;
}

static bool is_unit(const char *suffix, const char *unit)
{
    bool is_micro = *unit == 'u' && (text_take(&suffix, "\u00b5") || text_take(&suffix, "\u03bc"));
    return strcmp(suffix, unit + is_micro) == 0;
}

const char *number_real(const struct number_style *style, const char *text, const char *unit,
                        double *value)
{
    struct numeral numeral;
    if (!read_numeral(text, &numeral) || (*numeral.suffix && !is_unit(numeral.suffix, unit)))
        return malformed(text, "is not a number");
    if (!settle_mark(style, &numeral))
        return AMBIGUOUS;
    // With no decimal mark, strtod reads the same in every locale.
    char plain[sizeof numeral.digits + 16];
    PUT(plain, "%se%d", numeral.digits, numeral.exponent - numeral.decimals);
    *value = strtod(plain, NULL);
    return isfinite(*value) ? NULL : "is too large";
}

static const char *to_whole(const struct number_style *style, struct numeral *numeral,
                            int64_t *value)
{
    bool is_settled = settle_mark(style, numeral);
    int decimals = numeral->decimals - numeral->exponent, point = numeral->length - decimals;
    if (decimals < 0)
        return "has lost digits, as a spreadsheet shortens a long number; write it in full";
    bool is_whole = point >= 0 && (int)strspn(numeral->digits + point, "0") == decimals;
    // 1,024 can only be 1024, but 8,000 can be 8 too.
    if (is_whole && !is_settled)
        return AMBIGUOUS;
    if (!is_whole && !numeral->may_group)
        return NOT_WHOLE;
    if (is_whole)
        numeral->digits[point] = '\0';
    *value = 0;
    return numeral->digits[0] ? size_parse(numeral->digits, value) : NULL;
}

const char *number_whole(const struct number_style *style, const char *text, int64_t *value)
{
    struct numeral numeral;
    bool is_bare = read_numeral(text, &numeral) && !*numeral.suffix;
    return is_bare ? to_whole(style, &numeral, value) : malformed(text, NOT_WHOLE);
}

const char *number_size(const struct number_style *style, const char *text, int64_t *bytes)
{
    struct numeral numeral;
    bool is_number = read_numeral(text, &numeral);
    const char *suffix = numeral.suffix;
    if (is_number && (!*suffix || strcasecmp(suffix, "B") == 0 || strcasecmp(suffix, "bytes") == 0))
        return to_whole(style, &numeral, bytes);
    if (!is_number || numeral.has_exponent)
        return malformed(text, "is not a size such as 8, 64K or 8 GiB");
    if (!settle_mark(style, &numeral))
        return AMBIGUOUS;
    int point = numeral.length - numeral.decimals;
    char plain[sizeof numeral.digits + 16];
    PUT(plain, "%.*s.%s %.8s", point, numeral.digits, numeral.digits + point, suffix);
    return size_parse(plain, bytes);
}
