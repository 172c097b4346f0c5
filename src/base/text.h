// Building strings, and the few ways in which figures are written for people.
#pragma once

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

// A growing string. Zero is empty.
struct text {
    char *chars;
    size_t length, capacity;
};

void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_bytes(struct text *text, const char *bytes, size_t size);
// Adds an item to the list that is the whole text, after `separator` unless it is the first.
void text_add_item(struct text *list, const char *separator, const char *format, ...)
    PRINTF_LIKE(3);
// Makes it printable, and adds a newline.
void text_add_line(struct text *text, const char *format, ...) PRINTF_LIKE(2);
// Keeps the first complaint only, since later ones often follow from it. Returns false.
bool text_complain(struct text *why, const char *format, ...) PRINTF_LIKE(2);
const char *text_chars(const struct text *text);
void text_free(struct text *text);

// How much of `chars` fits in `bytes` without ending inside a character.
int text_length_within(const char *chars, int bytes);

// Writes into a fixed buffer, cutting what does not fit between two characters.
void text_put(char *buffer, size_t size, const char *format, ...) PRINTF_LIKE(3);
#define PUT(array, ...) text_put(array, sizeof(array), __VA_ARGS__)

void text_put_list(char *buffer, size_t size, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

// Moves `*at` past `word`, in any case of letters, if that is what comes next.
bool text_take(const char **at, const char *word);

// Leaves valid UTF-8 of the same length that cannot break a line, reorder it or drive a terminal.
// An ASCII control becomes a space; each byte of another control, or of no character, becomes '?'.
void text_make_printable(char *chars);

enum { TERMINAL_COLUMNS = 80 };

// `lead`, then `body` wrapped to the terminal with a hanging indent, then a newline.
void text_add_paragraph(struct text *text, const char *lead, int indent, const char *body);
// The same, and empties `body`.
void text_move_paragraph(struct text *text, const char *lead, int indent, struct text *body);

// As one word of the shell, on one line.
void text_add_shell_word(struct text *text, const char *word);

// The length of a host's name without its domain. An IPv4 address has none.
int text_short_host_length(const char *host);

// Ascending numbers as "0-3,7".
void text_add_ranges(struct text *text, const int *numbers, int count);

// Host names as "gpu[01-03,07],login".
void text_add_hosts(struct text *text, const char *const *names, int count);

// Returned by value, so that several can be arguments of one printf.
struct label {
    char chars[32];
};
struct label label_bytes(uint64_t bytes);       // "8 GiB", "1.5 MiB"
struct label label_size_option(uint64_t bytes); // "8G", "1536K": exact, and valid for -b and -e
struct label label_microseconds(double us);     // "31.2 us", "58.0 ms"
struct label label_count(int64_t count);        // "-" if it is negative
struct label label_figure(double value);        // three significant digits; "-" for NaN

static inline const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
