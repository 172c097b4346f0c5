#include "render/files.h"

bool render_junit(const struct record *record, FILE *out)
{
    (void)record, (void)out;
    return false;
}
