// What the machines are, with the hosts only where they differ.
#include "report/text/parts.h"

#include <string.h>

enum { VALUE_INDENT = 25 };

void text_inventory(struct text *out, const struct record *record)
{
    for (int i = 0; i < record->inventory_count; i++) {
        const struct inventory_item *item = &record->inventory[i];
        bool is_repeat = i > 0 && strcmp(item->name, item[-1].name) == 0;
        struct text body = {0};
        text_add(&body, "%s", item->value);
        if (item->rank_count < record->rank_count)
            text_add(&body, " (%d rank%s: %s)", item->rank_count, plural(item->rank_count),
                     item->hosts);
        text_add(out, "%s", i == 0 ? "\n" : "");
        text_add_paragraph(out, is_repeat ? "" : item->name, VALUE_INDENT, text_chars(&body));
        text_free(&body);
    }
}
