// For tests on a modelled fabric.
#pragma once

#include "fabric_model.h"
#include "verdicts.h"

#include <stdio.h>

// Such as "slow-rank 3; slow-link 1,5". Frees the world.
static inline void assert_findings(struct world *world, const char *format, ...) PRINTF_LIKE(2);
static inline void assert_findings(struct world *world, const char *format, ...)
{
    struct text found = {0};
    for (int i = 0; i < world->record.finding_count; i++) {
        const struct finding *finding = &world->record.findings[i];
        text_add(&found, "%s%s%s ", i ? "; " : "",
                 finding->severity == SEVERITY_WARN ? "warn " : "", finding_names[finding->id]);
        text_add_ranges(&found, finding->ranks, finding->rank_count);
        for (int k = 0; k < finding->switch_count; k++)
            text_add(&found, "%s%s", k ? "," : "", finding->switches[k].chars);
    }
    char expected[256];
    va_list arguments;
    va_start(arguments, format);
    assert_true(vsnprintf(expected, sizeof expected, format, arguments) >= 0);
    va_end(arguments);
    for (int i = 0; strcmp(text_chars(&found), expected) != 0 && i < world->record.finding_count;
         i++)
        print_error("%s\n", world->record.findings[i].message);
    if (strcmp(text_chars(&found), expected) != 0)
        fail_msg("%d nodes, %d ranks: '%s' and not '%s'", world->record.nodes,
                 world->record.rank_count, text_chars(&found), expected);
    text_free(&found);
    record_free(&world->record);
}
