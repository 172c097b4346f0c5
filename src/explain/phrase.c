#include "explain/phrase.h"

#include <ctype.h>
#include <string.h>

enum { MOST_DIGITS = 9, LONGEST_WORD = 64, MOST_LINE_ENDS = 3 };

struct attempt {
    const char *pattern_end, *end;
    bool must_reach_end;
    struct captures *captures;
};

struct phrase phrase_compile(const char *pattern)
{
    struct phrase phrase = {pattern, {pattern, 0}};
    for (const char *at = pattern; *at && *at != '~';) {
        size_t length = strcspn(at, "\n*~{%");
        if (length > phrase.key.length)
            phrase.key = (struct slice){at, length};
        at += length ? length : *at == '{' ? strcspn(at, "}") + 1 : *at == '%' ? 2 : 1;
    }
    return phrase;
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '.' || c == '-' || c == '_';
}

// Each of these gives the end of what it took, or NULL.
static const char *take_number(const char *at, const char *end, int *number)
{
    while (at < end && *at == ' ')
        at++;
    const char *start = at;
    for (*number = 0; at < end && isdigit((unsigned char)*at); at++)
        *number = at - start < MOST_DIGITS ? 10 * *number + (*at - '0') : NONE;
    return at > start ? at : NULL;
}

static const char *take_ranks(const char *at, const char *end, struct captures *captures)
{
    const char *taken = NULL;
    for (int rank; (at = take_number(at, end, &rank)); at++) {
        if (captures->rank_count < MOST_NAMED_RANKS && rank != NONE)
            captures->ranks[captures->rank_count++] = rank;
        taken = at;
        if (at == end || *at != ',')
            break;
    }
    return taken;
}

static const char *take_host(const char *at, const char *end, struct slice *host)
{
    bool has_letter = false;
    for (*host = (struct slice){at, 0}; at < end && is_in_name(*at); at++, host->length++)
        has_letter |= isalpha((unsigned char)*at) != 0;
    return has_letter && host->length <= LONGEST_WORD ? at : NULL;
}

static const char *take_value(const char *at, const char *end, struct slice *value)
{
    // Some versions of PyTorch print a number of devices as the character with that code.
    if (at < end && *at >= 1 && *at <= 8) {
        *value = (struct slice){&"012345678"[(int)*at], 1};
        return at + 1;
    }
    for (*value = (struct slice){at, 0}; at < end && (is_in_name(*at) || *at == ','); at++)
        value->length += value->length < LONGEST_WORD;
    return at;
}

static const char *take(char field, const char *at, const char *end, struct captures *captures)
{
    switch (field) {
    case 'r':
        return take_ranks(at, end, captures);
    case 'h':
        return take_host(at, end, &captures->host);
    case 'v':
        return take_value(at, end, &captures->value);
    case 'n':
        return take_number(at, end, &captures->number);
    case 't':
        return take_number(at, end, &captures->task);
    default:
        return take_number(at, end, &(int){0});
    }
}

// NOLINTBEGIN(misc-no-recursion): no deeper than the pattern has gaps and choices
static bool match(const struct attempt *attempt, const char *pattern, const char *at);

static bool try_rest(const struct attempt *attempt, const char *pattern, const char *at)
{
    int rank_count = attempt->captures->rank_count;
    bool matches = match(attempt, pattern, at);
    if (!matches)
        attempt->captures->rank_count = rank_count;
    return matches;
}

static bool match_gap(const struct attempt *attempt, const char *gap, const char *at)
{
    for (int line_ends = 0; !try_rest(attempt, gap + 1, at); at++)
        if (at == attempt->end || (*gap == '*' && is_line_end(*at)) ||
            (is_line_end(*at) && strncmp(at, "\r\n", 2) != 0 && ++line_ends > MOST_LINE_ENDS))
            return false;
    return true;
}

static bool match_choice(const struct attempt *attempt, const char *choice, const char *at)
{
    const char *rest = strchr(choice, '}') + 1;
    for (size_t length; ++choice < rest; choice += length) {
        length = strcspn(choice, "|}");
        if (length <= (size_t)(attempt->end - at) && memcmp(at, choice, length) == 0 &&
            try_rest(attempt, rest, at + length))
            return true;
    }
    return false;
}

static bool match(const struct attempt *attempt, const char *pattern, const char *at)
{
    for (; at && pattern < attempt->pattern_end; pattern++) {
        if (*pattern == '*' || *pattern == '~')
            return match_gap(attempt, pattern, at);
        if (*pattern == '{')
            return match_choice(attempt, pattern, at);
        if (*pattern == '%')
            at = take(*++pattern, at, attempt->end, attempt->captures);
        else if (at < attempt->end)
            at = *at == *pattern || (*pattern == '\n' && *at == '\r') ? at + 1 : NULL;
        else if (*pattern != '\n' || *at != '\0')
            return false;
    }
    return at && (!attempt->must_reach_end || at == attempt->end);
}
// NOLINTEND(misc-no-recursion)

// Lines of several processes may run into each other, so the nearest start is the right one.
static bool match_before(const struct phrase *phrase, const char *line, const char *at,
                         struct captures *captures)
{
    const struct attempt attempt = {phrase->key.chars, at, true, captures};
    const char *pattern = phrase->pattern;
    for (size_t i = (size_t)(at - line) + 1; i-- > 0;) {
        bool can_start = *pattern == '%'    ? i > 0 && !is_in_name(line[i - 1])
                         : *pattern == '\n' ? i == 0
                                            : *pattern == '{' || *pattern == line[i];
        if (can_start && try_rest(&attempt, pattern, line + i))
            return true;
    }
    return false;
}

bool phrase_matches(const struct phrase *phrase, const struct surroundings *around, const char *at,
                    struct captures *captures)
{
    captures->rank_count = 0;
    captures->number = captures->task = NONE;
    captures->host = captures->value = (struct slice){0};
    const char *rest = phrase->key.chars + phrase->key.length;
    const struct attempt attempt = {strchr(rest, '\0'), around->end, false, captures};
    return match(&attempt, rest, at + phrase->key.length) &&
           (phrase->key.chars == phrase->pattern ||
            match_before(phrase, around->line, at, captures));
}

bool phrase_find_last(const struct phrase *phrase, const struct surroundings *around,
                      const char *limit, struct captures *captures)
{
    const struct slice *key = &phrase->key;
    for (const char *at = limit;
         (at = memrchr(around->line, *key->chars, (size_t)(at - around->line)));)
        if (key->length <= (size_t)(limit - at) && memcmp(at, key->chars, key->length) == 0 &&
            phrase_matches(phrase, around, at, captures))
            return true;
    return false;
}
