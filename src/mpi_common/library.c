#include "mpi_common/library.h"

#include "base/text.h"

#include <ctype.h>
#include <mpi.h>
#include <string.h>

void mpi_library_name(char *name, size_t size)
{
    char full[MPI_MAX_LIBRARY_VERSION_STRING];
    int length = 0;
    if (MPI_Get_library_version(full, &length) != MPI_SUCCESS)
        PUT(full, "an unknown MPI");
    // The first phrase, with its runs of white space folded.
    size_t kept = 0;
    for (size_t i = 0, end = strcspn(full, ",\n"); i < end; i++) {
        if (!isspace((unsigned char)full[i]))
            full[kept++] = full[i];
        else if (kept > 0 && full[kept - 1] != ' ')
            full[kept++] = ' ';
    }
    text_put(name, size, "%.*s", (int)kept, full);
}
