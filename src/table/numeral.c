#include "table/numeral.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char DIGITS[] = "0123456789";

// The digits and the marks among them.
static size_t mantissa_length(const char *text)
{
    size_t length = 0;
    for (;; length++) {
        char next = text[length];
        bool groups = next && strchr(" '_", next) && isdigit((unsigned char)text[length + 1]);
        if (!isdigit((unsigned char)next) && next != '.' && next != ',' && !groups)
            return length;
    }
}

// The last point or comma, unless the same mark came before; else `length`.
static size_t find_decimal_mark(const char *text, size_t length)
{
    for (size_t at = length; at-- > 0;)
        if (text[at] == '.' || text[at] == ',')
            return memchr(text, text[at], at) ? length : at;
    return length;
}

static bool can_lead_groups(const char *text, size_t digits)
{
    return digits >= 1 && digits <= 3 && text[0] != '0';
}

// Digits alone, or groups of three that one kind of mark separates.
static bool is_whole_part(const char *text, size_t length)
{
    size_t lead = strspn(text, DIGITS);
    if (lead == length)
        return true;
    for (size_t at = lead; at < length; at += 4)
        if (text[at] != text[lead] || strspn(text + at + 1, DIGITS) != 3)
            return false;
    return can_lead_groups(text, lead);
}

static const char *read_exponent(const char *text, struct numeral *numeral)
{
    if (toupper((unsigned char)*text) != 'E')
        return text;
    size_t digits = strspn(text + 1 + (text[1] == '+' || text[1] == '-'), DIGITS);
    if (digits < 1 || digits > 3)
        return text;
    char *end = NULL;
    numeral->exponent = (int)strtol(text + 1, &end, 10);
    numeral->has_exponent = true;
    return end;
}

bool numeral_read(const char *text, struct numeral *numeral)
{
    *numeral = (struct numeral){0};
    text += *text == '+';
    size_t length = mantissa_length(text);
    size_t whole = find_decimal_mark(text, length);
    if (length >= sizeof numeral->digits || !is_whole_part(text, whole))
        return false;
    if (whole < length) {
        numeral->mark = text[whole];
        numeral->decimals = (int)strspn(text + whole + 1, DIGITS);
        if (whole + 1 + (size_t)numeral->decimals != length)
            return false;
    }
    size_t lead = strspn(text, DIGITS), count = 0;
    if (lead < whole)
        numeral->group_mark = text[lead];
    for (size_t at = 0; at < length; at++)
        if (isdigit((unsigned char)text[at]))
            numeral->digits[count++] = text[at];
    const char *rest = read_exponent(text + length, numeral);
    numeral->suffix = rest + strspn(rest, " ");
    numeral->may_group =
        numeral->decimals == 3 && can_lead_groups(text, whole) && !numeral->has_exponent;
    return count > 0;
}
