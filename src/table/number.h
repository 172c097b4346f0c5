// Numbers that are not negative, as someone wrote them in a locale that is not known: with either
// decimal mark, and with thousands separators. One that could mean two things, such as 1,500, is
// refused unless the rest of its file settles it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What each mark does in those numbers of a file where it can mean only one thing.
struct number_style {
    struct mark_uses {
        bool before_decimals, between_thousands;
    } point, comma;
    char usual_mark; // before decimals, in a file of its kind
};

void number_note_style(struct number_style *style, const char *text);

// Whether it is a number and nothing else.
bool number_is_bare(const char *text);

// Whether it is a number, a time, a rate or a share, perhaps after a sign such as <=.
bool number_is_figure(const char *text);

// These return NULL, or what is wrong. `unit` may follow the number, and a size can be "1,5 GiB".
const char *number_real(const struct number_style *style, const char *text, const char *unit,
                        double *value);
const char *number_whole(const struct number_style *style, const char *text, int64_t *value);
const char *number_size(const struct number_style *style, const char *text, int64_t *bytes);
