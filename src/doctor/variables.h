// The communication settings of one rank. Only the values of known, harmless variables are kept:
// any other may be a secret, and is reduced to a fingerprint that is compared but never shown.
#ifndef DOCTOR_VARIABLES_H
#define DOCTOR_VARIABLES_H

#include "base/text.h"
#include "doctor/library.h"

#include <stdbool.h>

struct variables {
    char packed[3072];
    int length;
    bool is_partial; // some did not fit, so one that is absent here may be set
};

struct variable {
    const char *name;  // NULL for one that is not set
    const char *value; // "" if it is withheld; cut short if it is long
    uint64_t fingerprint;
    bool is_withheld, is_from_file;
};

// Ignores a variable that does not bear on this library, and one that is there already.
void variables_add(struct variables *variables, const struct library *library, const char *name,
                   const char *value, bool is_from_file);

// Steps through them, with `*at` 0 at first.
bool variables_next(const struct variables *variables, int *at, struct variable *variable);
struct variable variables_find(const struct variables *variables, const char *name);

// Whether it is set to this, in any case of letters.
bool variables_say(const struct variables *variables, const char *name, const char *value);

// Whether its value may be shown. Only such variables are ever looked up by a rule.
bool variable_is_harmless(const struct library *library, const char *name);

// Whether it describes one node or rank, or only logging.
bool variable_may_differ(const struct library *library, const char *name);

#endif
