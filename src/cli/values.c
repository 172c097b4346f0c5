// One option's value, to and from text.
#include "cli/table.h"

#include "cli/size.h"

#include <ctype.h>
#include <errno.h>

void option_list_offers(const struct option_spec *spec, const char *const *names,
                        const char *between, struct text *text)
{
    int listed = 0;
    for (int i = 0; names && names[i]; i++)
        if (!spec->offers || spec->offers(i))
            text_add(text, "%s%s", listed++ ? between : "", names[i]);
    if (spec->takes_all)
        text_add(text, "%sall", listed ? between : "");
}

static const char *integer_parse(const char *typed, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(typed, &end, 10);
    if (end == typed || *end || isspace((unsigned char)*typed))
        return "is not a whole number";
    return errno == ERANGE && *number > 0 ? "is too large" : NULL;
}

static bool read_integer(const struct option_spec *spec, const char *typed, int64_t *value,
                         struct text *why)
{
    if (spec->takes_all && strcasecmp(typed, "all") == 0) {
        *value = ALL;
        return true;
    }
    int64_t number = 0;
    const char *problem = (spec->type == OPTION_SIZE ? size_parse : integer_parse)(typed, &number);
    if (problem)
        return text_complain(why, "'%s' %s", typed, problem);
    if (number < spec->least)
        return text_complain(why, "'%s' is below the least value, %" PRId64, typed, spec->least);
    if (number > spec->most)
        return text_complain(why, "'%s' is above the greatest value, %" PRId64, typed, spec->most);
    *value = number;
    return true;
}

static bool read_real(const struct option_spec *spec, const char *typed, double *value,
                      struct text *why)
{
    char *end;
    double number = strtod(typed, &end);
    if (end == typed || *end || strspn(typed, "0123456789.eE+-") != strlen(typed))
        return text_complain(why, "'%s' is not a number", typed);
    if (!(number > (double)spec->least && number < (double)spec->most))
        return text_complain(why, "'%s' must be above %" PRId64 " and below %" PRId64, typed,
                             spec->least, spec->most);
    *value = number;
    return true;
}

static bool read_reals(const struct option_spec *spec, const char *typed, struct number_list *value,
                       struct text *why)
{
    char *words = alloc_string(typed);
    struct number_list list = {0};
    bool ok = true;
    for (char *rest = words; rest && ok;) {
        ok = list.count < MOST_LISTED_NUMBERS
                 ? read_real(spec, strsep(&rest, ","), &list.values[list.count++], why)
                 : text_complain(why, "'%s' has more than %d entries", typed, MOST_LISTED_NUMBERS);
    }
    free(words);
    if (ok)
        *value = list;
    return ok;
}

static bool read_limit(const struct option_spec *spec, const char *typed, struct node_limit *value,
                       struct text *why)
{
    size_t digits = strspn(typed, "0123456789.");
    char *end;
    double percent = strtod(typed, &end);
    *value = (struct node_limit){NONE, NAN};
    if (!strchr(typed, '%'))
        return read_integer(spec, typed, &value->count, why);
    if (digits == 0 || end != typed + digits || strcmp(end, "%") != 0 || percent > 100)
        return text_complain(why, "'%s' is not a share from 0%% to 100%%", typed);
    value->percent = percent;
    return true;
}

static int find_choice(const struct option_spec *spec, const char *const *names, const char *typed,
                       struct text *why)
{
    const char *meant = typed;
    for (const struct alias *alias = spec->aliases; alias && alias->typed; alias++)
        if (strcasecmp(alias->typed, typed) == 0)
            meant = alias->meant;
    for (int i = 0; names[i]; i++)
        if (strcasecmp(names[i], meant) == 0)
            return i;
    text_add(why, "'%s' is not one of ", typed);
    option_list_offers(spec, names, ", ", why);
    return NONE;
}

static bool read_split(const struct option_spec *spec, const char *typed, struct options *options,
                       struct text *why)
{
    const char *size = typed;
    int split = text_take(&size, "block:")    ? SPLIT_BLOCK
                : text_take(&size, "stride:") ? SPLIT_STRIDE
                                              : find_choice(spec, spec->names, typed, why);
    struct rank_split by = {split == SPLIT_BLOCK ? '/' : '%'};
    if (split >= SPLIT_BLOCK && (integer_parse(size, &by.operand) || by.operand < 1))
        return text_complain(why, "'%s' needs a number of ranks, as in %s:8", typed,
                             split_names[split]);
    if (split != NONE) {
        options->split = split;
        options->rank_split = by;
    }
    return split != NONE;
}

static bool read_set(const struct option_spec *spec, const char *const *names, const char *typed,
                     choice_set *value, struct text *why)
{
    char *list = alloc_string(typed);
    choice_set set = 0;
    int index = 0;
    for (char *rest = list; rest && index != NONE;) {
        const char *word = strsep(&rest, ",");
        if (spec->takes_all && strcasecmp(word, "all") == 0) {
            for (int i = 0; names[i]; i++)
                set |= UINT64_C(1) << i;
        } else if ((index = find_choice(spec, names, word, why)) != NONE) {
            set |= UINT64_C(1) << index;
        }
    }
    free(list);
    if (index != NONE)
        *value = spec->accumulates ? *value | set : set;
    return index != NONE;
}

bool option_read(const struct option_spec *spec, const struct catalog *catalog, const char *typed,
                 struct options *options, struct text *why)
{
    void *value = (char *)options + spec->offset;
    switch (spec->type) {
    case OPTION_FLAG:
        *(bool *)value = true;
        return true;
    case OPTION_INTEGER:
    case OPTION_SIZE:
        return read_integer(spec, typed, value, why);
    case OPTION_REAL:
        return read_real(spec, typed, value, why);
    case OPTION_REALS:
        return read_reals(spec, typed, value, why);
    case OPTION_TIME: {
        double seconds = 0;
        const char *problem = duration_parse(typed, &seconds);
        if (problem || seconds >= (double)spec->most)
            return text_complain(why, "'%s' %s", typed, problem ? problem : "is too long");
        *(double *)value = seconds;
        return true;
    }
    case OPTION_CHOICE: {
        int index = find_choice(spec, option_names(spec, catalog), typed, why);
        if (index != NONE)
            *(int *)value = index;
        return index != NONE;
    }
    case OPTION_SPLIT:
        return read_split(spec, typed, options, why);
    case OPTION_SET:
        return read_set(spec, option_names(spec, catalog), typed, value, why);
    case OPTION_LIMIT:
        return read_limit(spec, typed, value, why);
    case OPTION_PATH:
    case OPTION_NAME:
        // A forgotten name would otherwise swallow the next option.
        if (*typed == '\0' || *typed == '-')
            return text_complain(why, "'%s' is not a %sname", typed,
                                 spec->type == OPTION_PATH ? "file " : "");
        *(const char **)value = typed;
        return true;
    }
    return false;
}

void option_show(const struct option_spec *spec, const struct catalog *catalog,
                 const struct options *options, struct text *text)
{
    const void *value = (const char *)options + spec->offset;
    const char *const *names = option_names(spec, catalog);
    switch (spec->type) {
    case OPTION_FLAG:
        text_add(text, "%s", *(const bool *)value ? "yes" : "");
        break;
    case OPTION_INTEGER:
    case OPTION_SIZE:
        if (*(const int64_t *)value == ALL)
            text_add(text, "all");
        else if (*(const int64_t *)value != NONE)
            text_add(text, "%" PRId64, *(const int64_t *)value);
        break;
    case OPTION_REAL:
    case OPTION_TIME:
        if (*(const double *)value > 0)
            text_add(text, "%.10g", *(const double *)value);
        break;
    case OPTION_REALS:
        for (int i = 0; i < ((const struct number_list *)value)->count; i++)
            text_add(text, "%s%.10g", i ? "," : "", ((const struct number_list *)value)->values[i]);
        break;
    case OPTION_CHOICE:
        text_add(text, "%s", names[*(const int *)value]);
        break;
    case OPTION_SPLIT:
        // A drop-in's environment can choose what the option has no name for.
        if (options->split != SPLIT_BY_RANK)
            text_add(text, "%s", split_names[options->split]);
        if (options->split >= SPLIT_BLOCK)
            text_add(text, ":%" PRId64, options->rank_split.operand);
        break;
    case OPTION_SET:
        for (int i = 0, shown = 0; names[i]; i++)
            if (is_chosen(*(const choice_set *)value, i))
                text_add(text, "%s%s", shown++ ? "," : "", names[i]);
        break;
    case OPTION_LIMIT:
        if (((const struct node_limit *)value)->count != NONE)
            text_add(text, "%" PRId64, ((const struct node_limit *)value)->count);
        else if (!isnan(((const struct node_limit *)value)->percent))
            text_add(text, "%.10g%%", ((const struct node_limit *)value)->percent);
        break;
    case OPTION_PATH:
    case OPTION_NAME:
        text_add(text, "%s", *(const char *const *)value ? *(const char *const *)value : "");
        break;
    }
}
