// A number as someone wrote it, in a locale that is not known.
#ifndef TABLE_NUMERAL_H
#define TABLE_NUMERAL_H

#include <stdbool.h>

struct numeral {
    char digits[48]; // without any mark
    int decimals;    // how many of them follow `mark`
    char mark;       // '.', ',' or none
    char group_mark; // what separates thousands before it, or none
    bool may_group;  // as in 1,500: `mark` could also separate thousands
    bool has_exponent;
    int exponent;
    const char *suffix; // the rest of the text
};

// False unless `text` starts with a well-formed number that is not negative.
bool numeral_read(const char *text, struct numeral *numeral);

#endif
