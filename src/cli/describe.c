// The values of the options in words: for the report, and for comparing ranks.
#include "cli/table.h"

void options_echo(const struct options *options, const struct catalog *catalog,
                  struct record *record)
{
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        struct text value = {0};
        option_show(spec, catalog, options, &value);
        if (value.length > 0) {
            struct setting *setting = APPEND(record->settings, record->setting_count);
            PUT(setting->name, "%s", spec->name);
            setting->value = alloc_string(value.chars);
        }
        text_free(&value);
    }
    record->loopback = options->loopback;
    record->graph_launches = options->graph_launches;
    record->registration = options->registration;
    record->aggregation = options->aggregation;
    record->blocking = options->blocking;
    record->split_size = options->split >= SPLIT_BLOCK ? options->rank_split.operand : 0;
    record->drain_limit = options->drain_limit;
    record->average = options->average;
    record->min_mean_busbw_gb_s = options->least_mean_busbw;
    if (options->least_mean_busbw > 0) {
        struct text value = {0};
        text_add(&value, "%.10g", options->least_mean_busbw);
        *APPEND(record->settings, record->setting_count) =
            (struct setting){"NCCL_TESTS_MIN_BW", value.chars};
    }
}

void options_summarise(const struct options *options, const struct catalog *catalog,
                       struct text *text)
{
    struct options defaults;
    options_parse(&defaults, catalog, 0, NULL, text);
    if (options->command != COMMAND_RUN)
        text_add(text, "%s", command_names[options->command]);
    if (options->split == SPLIT_BY_RANK)
        text_add(text, "NCCL_TESTS_SPLIT=%c%" PRId64, options->rank_split.operation,
                 options->rank_split.operand);
    for (const struct option_spec *spec = option_table; spec->name; spec++) {
        struct text value = {0}, usual = {0};
        option_show(spec, catalog, options, &value);
        option_show(spec, catalog, &defaults, &usual);
        if (!spec->is_local && strcmp(text_chars(&value), text_chars(&usual)) != 0) {
            text_add_item(text, " ", "--%s", spec->name);
            if (spec->type != OPTION_FLAG)
                text_add(text, " %s", text_chars(&value));
        }
        text_free(&value);
        text_free(&usual);
    }
}
