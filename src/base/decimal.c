#include "base/decimal.h"

#include "base/alloc.h"

#include <locale.h>
#include <math.h>

// All are exact.
static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8, 1e9,
                                1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18};

// A program that calls the library may have chosen a locale with decimal commas.
static double read_any(const char *bytes, size_t size)
{
    char *chars = alloc_checked(strndup(bytes, size));
    locale_t plain = alloc_checked(newlocale(LC_ALL_MASK, "C", (locale_t)0));
    double value = strtod_l(chars, NULL, plain);
    freelocale(plain);
    free(chars);
    return value;
}

// The quotient of two exact doubles is correctly rounded.
double decimal_read(const char *bytes, size_t size)
{
    uint64_t whole = 0;
    size_t decimals = 0;
    for (size_t at = 0; at < size; at++) {
        unsigned digit = (unsigned)bytes[at] - '0';
        if (digit <= 9)
            whole = 10 * whole + digit;
        else if (bytes[at] == '.')
            decimals = size - 1 - at;
        else
            return read_any(bytes, size);
    }
    return size < COUNT_OF(POWERS) && whole < UINT64_C(1) << 53 ? (double)whole / POWERS[decimals]
                                                                : read_any(bytes, size);
}

static void add_digits(struct text *text, uint64_t whole, int decimals)
{
    char room[24], *end = room + sizeof room, *at = end;
    do {
        *--at = (char)('0' + whole % 10);
        whole /= 10;
        if (--decimals == 0)
            *--at = '.';
    } while (whole > 0 || decimals >= 0);
    text_add_bytes(text, at, (size_t)(end - at));
}

void decimal_add_integer(struct text *text, int64_t value)
{
    if (value < 0)
        text_add(text, "%" PRId64, value);
    else
        add_digits(text, (uint64_t)value, 0);
}

bool decimal_add_real(struct text *text, double value, int digits)
{
    enum { MOST_DIGITS = 12, MOST_LEADING_ZEROS = 3 }; // with more zeros, %g takes an exponent
    static const double MARGIN = 1e-3; // well above the rounding error of a product under 10^12
    if (digits < 1 || digits > MOST_DIGITS)
        return false;
    int decimals = 0;
    while (decimals < digits + MOST_LEADING_ZEROS && value * POWERS[decimals] < POWERS[digits - 1])
        decimals++;
    double scaled = value * POWERS[decimals];
    if (!(scaled >= POWERS[digits - 1] && scaled < POWERS[digits] - 1))
        return false;
    int64_t whole = (int64_t)scaled;
    double rest = scaled - (double)whole;
    if (fabs(rest - 0.5) < MARGIN)
        return false;
    for (whole += rest > 0.5; decimals > 0 && whole % 10 == 0; decimals--)
        whole /= 10;
    add_digits(text, (uint64_t)whole, decimals);
    return true;
}
