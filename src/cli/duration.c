#include "cli/options.h"

#include <ctype.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

// Longer spellings first, since a prefix matches.
static const struct {
    const char *name;
    int seconds;
} UNITS[] = {{"min", MINUTE}, {"sec", 1}, {"s", 1}, {"m", MINUTE}, {"h", HOUR}, {"d", DAY}};

// Plain decimals only: strtod would also take signs, exponents and "inf".
static bool take_number(const char **at, double *number)
{
    const char *start = *at;
    for (*number = 0; isdigit((unsigned char)**at); ++*at)
        *number = 10 * *number + (**at - '0');
    if (**at == '.' && isdigit((unsigned char)(*at)[1])) {
        double place = 1;
        for (++*at; isdigit((unsigned char)**at); ++*at)
            *number += (place /= 10) * (**at - '0');
    }
    return *at > start;
}

// All three fields, since "1:30" is minutes and seconds to Slurm and hours and minutes to a person.
static bool read_clock(const char *at, double *seconds)
{
    double days = 0, hours, minutes;
    if (strchr(at, '-') && !(take_number(&at, &days) && text_take(&at, "-")))
        return false;
    if (!take_number(&at, &hours) || !text_take(&at, ":") || !take_number(&at, &minutes) ||
        !text_take(&at, ":") || !take_number(&at, seconds))
        return false;
    *seconds += days * DAY + hours * HOUR + minutes * MINUTE;
    return *at == '\0';
}

static bool read_units(const char *at, double *seconds)
{
    *seconds = 0;
    for (const char *start = at; *at;) {
        bool is_first = at == start;
        double number;
        if (!take_number(&at, &number))
            return false;
        int unit = is_first && *at == '\0' ? 1 : 0;
        for (size_t i = 0; i < COUNT_OF(UNITS) && unit == 0; i++)
            unit = text_take(&at, UNITS[i].name) ? UNITS[i].seconds : 0;
        if (unit == 0)
            return false;
        *seconds += number * unit;
    }
    return true;
}

const char *duration_parse(const char *text, double *seconds)
{
    if (!*text || !(strchr(text, ':') ? read_clock(text, seconds) : read_units(text, seconds)))
        return "is not a time such as 90s, 30m, 12h or 1:30:00";
    return *seconds > 0 ? NULL : "must be longer than 0 s";
}
