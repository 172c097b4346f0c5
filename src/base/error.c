#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *error, enum error_origin origin, const char *format, ...)
{
    if (error->origin != ERROR_NONE)
        return false;
    error->origin = origin;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(error->message, sizeof error->message, format, arguments) < 0)
        error->message[0] = '\0';
    va_end(arguments);
    text_make_printable(error->message);
    return false;
}
