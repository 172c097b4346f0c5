#include "run/output_file.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool output_file_is_stream(const struct output_file *file)
{
    // These may lead to a plain file that the shell has opened, which must not be replaced either.
    if (strncmp(file->path, "/dev/std", 8) == 0 || strncmp(file->path, "/dev/fd/", 8) == 0)
        return true;
    struct stat status;
    return stat(file->path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

static bool write_and_close(struct output_file *file, const struct record *record, FILE *out,
                            bool syncs)
{
    bool ok = file->render(record, out) && fflush(out) == 0 && (!syncs || fsync(fileno(out)) == 0);
    int reason = errno;
    if (fclose(out) != 0 && ok)
        return false;
    errno = reason;
    return ok;
}

bool output_file_write(struct output_file *file, const struct record *record, bool is_final)
{
    if (output_file_is_stream(file)) {
        if (!is_final)
            return access(file->path, W_OK) == 0;
        FILE *out = fopen(file->path, "ae");
        return out && write_and_close(file, record, out, false);
    }
    // Through a symbolic link, so that the link stays.
    char resolved[PATH_MAX], temporary[PATH_MAX + 64];
    const char *target = realpath(file->path, resolved) ? resolved : file->path;
    if (access(target, W_OK) != 0 && errno != ENOENT)
        return false;
    PUT(temporary, "%s.%d-%.0f.tmp", target, (int)getpid(), 1e6 * clock_now());
    FILE *out = fopen(temporary, "wxe");
    if (!out)
        return false;
    if (write_and_close(file, record, out, is_final) && rename(temporary, target) == 0) {
        file->has_been_written = stat(target, &file->written) == 0;
        return true;
    }
    int reason = errno;
    (void)unlink(temporary);
    errno = reason;
    return false;
}

bool output_file_was_replaced(const struct output_file *file)
{
    struct stat now;
    return file->has_been_written && stat(file->path, &now) == 0 &&
           (now.st_ino != file->written.st_ino || now.st_size != file->written.st_size);
}
