#include "render/text_parts.h"

void text_workloads(struct text *out, const struct record *record, int test, bool verbose)
{
    (void)out, (void)record, (void)test, (void)verbose;
}
