#include "job/mpi_library.h"

#include <ctype.h>
#include <dlfcn.h>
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

// No call tells, but the choice is exported, and has started like this from Open MPI 2 to 5.
const char *mpi_pml(void)
{
    const struct component {
        int mca_version[3];
        char project[16];
        int project_version[3];
        char type[32];
        int type_version[3];
        char name[64];
    } *chosen = dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
    return chosen && strncmp(chosen->type, "pml", sizeof chosen->type) == 0 ? chosen->name : "";
}

void mpi_set_error(struct error *error, const char *call, int result)
{
    // Open MPI aborts if it is asked for a message while it is not running.
    int started = 0, ended = 0, length = 0;
    char message[MPI_MAX_ERROR_STRING];
    if (MPI_Initialized(&started) != MPI_SUCCESS || MPI_Finalized(&ended) != MPI_SUCCESS ||
        !started || ended || MPI_Error_string(result, message, &length) != MPI_SUCCESS)
        PUT(message, "MPI error %d", result);
    (void)error_set(error, ERROR_LIBRARY, "%s: %s", call, message);
}
