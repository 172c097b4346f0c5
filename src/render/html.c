#include "render/files.h"

bool render_html(const struct record *record, FILE *out)
{
    (void)record, (void)out;
    return false;
}
