#include "base/error.h"

#include <stdarg.h>

bool error_set(struct error *error, enum error_origin origin, const char *format, ...)
{
    if (error->origin != ERROR_NONE)
        return false;
    error->origin = origin;
    va_list arguments;
    va_start(arguments, format);
    text_put_list(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    text_make_printable(error->message);
    return false;
}
