#include "render/text_parts.h"

void text_marks(struct text *out, const struct record *record, bool verbose)
{
    (void)out, (void)record, (void)verbose;
}
