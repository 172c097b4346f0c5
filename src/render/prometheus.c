#include "render/files.h"

bool render_prometheus(const struct record *record, FILE *out)
{
    (void)record, (void)out;
    return false;
}
