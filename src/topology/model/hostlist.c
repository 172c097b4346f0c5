#include "topology/model/hostlist.h"

#include "record/record.h"

enum { MOST_BRACKETS = 8, MOST_DIGITS = 18 };

static const char SEPARATORS[] = ", ";
static const char TOO_MANY[] = "brings the names to more than the limit of 2,000,000";

// "01-04" or "7", inside brackets.
struct range {
    int64_t first, last;
    int width, last_width;
    const char *end; // at the comma or the bracket
};

// One item of a list: text, then brackets and text in turn.
struct item {
    const char *text[MOST_BRACKETS + 1], *ranges[MOST_BRACKETS], *end;
    int text_length[MOST_BRACKETS + 1], brackets;
    int64_t count;
};

// Returns its digits, or 0.
static int take_number(const char **at, int64_t *number)
{
    *at += **at == ' ';
    size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > MOST_DIGITS)
        return 0;
    *number = strtoll(*at, NULL, 10);
    *at += digits + ((*at)[digits] == ' ');
    return (int)digits;
}

static const char *read_range(const char *at, struct range *range)
{
    *range = (struct range){0};
    range->last_width = range->width = take_number(&at, &range->first);
    range->last = range->first;
    if (text_take(&at, "-"))
        range->last_width = take_number(&at, &range->last);
    range->end = at;
    if (!*at)
        return "has a [ with no ]";
    if (range->width == 0 || range->last_width == 0 || (*at != ',' && *at != ']'))
        return "has brackets that hold something other than numbers, as in [01-04,07]";
    return range->first > range->last ? "has a range that runs backwards" : NULL;
}

static const char *read_item(const char *at, struct item *item)
{
    *item = (struct item){.count = 1};
    for (size_t longest = 0;; item->brackets++) {
        size_t length = strcspn(at, "[], ");
        if ((longest += length) >= HOST_BYTES)
            return "has a name of more than 127 bytes";
        item->text[item->brackets] = at;
        item->text_length[item->brackets] = (int)length;
        item->end = at += length;
        if (*at != '[')
            return *at == ']' ? "has a ] with no [" : NULL;
        if (item->brackets == MOST_BRACKETS)
            return "has a name with more than 8 pairs of brackets";
        item->ranges[item->brackets] = at + 1;
        int64_t numbers = 0;
        int widest = 0;
        for (struct range range; *at != ']'; at = range.end) {
            const char *cause = read_range(at + 1, &range);
            numbers += range.last - range.first + 1;
            if (cause || (double)numbers * (double)item->count > MOST_LISTED_NAMES)
                return cause ? cause : TOO_MANY;
            widest = (int)fmax(widest, fmax(range.width, range.last_width));
        }
        item->count *= numbers;
        longest += (size_t)widest;
        at++;
    }
}

const char *hostlist_count(const char *list, int64_t *total)
{
    for (struct item item; *(list += strspn(list, SEPARATORS)); list = item.end) {
        const char *cause = read_item(list, &item);
        if (cause || (*total += item.count) > MOST_LISTED_NAMES)
            return cause ? cause : TOO_MANY;
    }
    return NULL;
}

// Counts like an odometer: each range's `first` is its present number.
static void advance(const struct item *item, struct range *ranges)
{
    for (int i = item->brackets - 1; i >= 0 && ranges[i].first++ == ranges[i].last; i--) {
        bool wraps = *ranges[i].end == ']';
        (void)read_range(wraps ? item->ranges[i] : ranges[i].end + 1, &ranges[i]);
        if (!wraps)
            return;
    }
}

bool hostlist_each(const char *list, bool (*visit)(void *context, const char *name), void *context)
{
    for (struct item item; *(list += strspn(list, SEPARATORS)); list = item.end) {
        if (read_item(list, &item))
            return false;
        struct range ranges[MOST_BRACKETS];
        for (int i = 0; i < item.brackets; i++)
            (void)read_range(item.ranges[i], &ranges[i]); // as read_item just did
        for (int64_t made = 0; made < item.count; made++, advance(&item, ranges)) {
            char name[HOST_BYTES], *end = name;
            for (int i = 0; i <= item.brackets; i++) {
                end = mempcpy(end, item.text[i], (size_t)item.text_length[i]);
                *end = '\0';
                if (i < item.brackets)
                    text_put(end, (size_t)(name + sizeof name - end), "%0*" PRId64, ranges[i].width,
                             ranges[i].first);
                end += strlen(end);
            }
            if (!visit(context, name))
                return false;
        }
    }
    return true;
}
