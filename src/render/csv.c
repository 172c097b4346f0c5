#include "render/files.h"

bool render_csv(const struct record *record, FILE *out)
{
    (void)record, (void)out;
    return false;
}
