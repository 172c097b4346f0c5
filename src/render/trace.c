#include "render/files.h"

bool render_trace(const struct record *record, FILE *out)
{
    (void)record, (void)out;
    return false;
}
