#include "cli/size.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

static const char NOT_A_SIZE[] = "is not a size such as 8, 64K or 1.5G";
static const char TOO_LARGE[] = "is too large";

// The suffix as a shift, or -1.
static int suffix_shift(const char *suffix)
{
    static const char letters[] = "KMGTPE";
    if (*suffix == '\0' || strcasecmp(suffix, "B") == 0)
        return 0;
    const char *letter = strchr(letters, toupper((unsigned char)*suffix));
    const char *rest = suffix + 1;
    if (!letter || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return -1;
    return 10 * (int)(letter - letters + 1);
}

const char *size_parse(const char *text, int64_t *bytes)
{
    static const char digits[] = "0123456789";
    if (text[0] == '-' && isdigit((unsigned char)text[1]))
        return "is negative";
    size_t whole_digits = strspn(text, digits);
    bool has_point = text[whole_digits] == '.';
    const char *fraction = text + whole_digits + has_point;
    size_t fraction_digits = strspn(fraction, digits);
    const char *suffix = fraction + fraction_digits;
    int shift = suffix_shift(suffix + strspn(suffix, " "));
    if (whole_digits + fraction_digits == 0 || shift < 0)
        return NOT_A_SIZE;
    if (shift == 0 && strspn(fraction, "0") < fraction_digits)
        return "is not a whole number of bytes";

    uint64_t whole = 0;
    for (size_t i = 0; i < whole_digits; i++) {
        whole = 10 * whole + (uint64_t)(text[i] - '0');
        if (whole > (uint64_t)SIZE_LIMIT >> shift)
            return TOO_LARGE;
    }
    // From the last digit up, so that the result is exact, rounded down.
    uint64_t part = 0;
    for (size_t i = fraction_digits; i-- > 0;)
        part = (((uint64_t)(fraction[i] - '0') << shift) + part) / 10;
    if ((whole << shift) + part > (uint64_t)SIZE_LIMIT)
        return TOO_LARGE;
    *bytes = (int64_t)((whole << shift) + part);
    return NULL;
}
