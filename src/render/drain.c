#include "render/files.h"

bool render_drain(const struct record *record, FILE *out)
{
    (void)record, (void)out;
    return false;
}
