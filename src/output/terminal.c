#include "output/terminal.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Open MPI gives every rank a terminal of its own, even if mpirun writes to a file. So there the
// parent must have another, which only mpirun itself can.
bool terminal_is_watched(void)
{
    const char *kind = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !kind || strcmp(kind, "dumb") == 0)
        return false;
    if (!getenv("OMPI_COMM_WORLD_RANK"))
        return true;
    char path[64], target[64] = "";
    struct stat own, parents;
    PUT(path, "/proc/%d/fd/1", (int)getppid());
    return readlink(path, target, sizeof target - 1) > 0 &&
           (strstr(target, "/dev/pts/") == target || strstr(target, "/dev/tty") == target) &&
           fstat(STDOUT_FILENO, &own) == 0 && stat(path, &parents) == 0 &&
           own.st_rdev != parents.st_rdev;
}
