#include "base/error.h"

bool error_set(struct error *error, enum error_origin origin, const char *format, ...)
{
    if (error->origin != ERROR_NONE)
        return false;
    error->origin = origin;
    va_list arguments;
    va_start(arguments, format);
    text_put_list(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    // A library's words may end a sentence, and so do the findings that quote them.
    for (size_t end = strlen(error->message); end > 0 && strchr(". \n", error->message[end - 1]);)
        error->message[--end] = '\0';
    text_make_printable(error->message);
    return false;
}
