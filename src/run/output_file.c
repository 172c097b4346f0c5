#include "run/output_file.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; // as in the kernel

bool output_file_is_stream(const struct output_file *file)
{
    // These may lead to a plain file that the shell has opened, which must not be replaced either.
    if (strncmp(file->path, "/dev/std", 8) == 0 || strncmp(file->path, "/dev/fd/", 8) == 0)
        return true;
    struct stat status;
    return stat(file->path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

// A program that calls the library may have chosen a locale with decimal commas.
static bool render(const struct output_file *file, const struct record *record, FILE *out)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    locale_t callers = uselocale(plain);
    bool rendered = file->render(record, out);
    uselocale(callers);
    freelocale(plain);
    return rendered;
}

static bool write_and_close(const struct output_file *file, const struct record *record, FILE *out,
                            bool syncs)
{
    bool ok = render(file, record, out) && fflush(out) == 0 && !ferror(out) &&
              (!syncs || fsync(fileno(out)) == 0);
    int reason = errno;
    if (fclose(out) != 0 && ok)
        return false;
    errno = reason;
    return ok;
}

// With its last slash.
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

// So that a symbolic link stays, even one whose file is yet to be made.
static void follow_links(const char *path, struct text *target)
{
    text_add(target, "%s", path);
    char next[PATH_MAX];
    for (int depth = 0; depth < MOST_LINKS; depth++) {
        ssize_t length = readlink(target->chars, next, sizeof next);
        if (length <= 0)
            return;
        target->length = next[0] == '/' ? 0 : (size_t)folder_length(target->chars);
        text_add(target, "%.*s", (int)length, next);
    }
}

static bool replace(struct output_file *file, const struct record *record, const char *target,
                    bool is_final)
{
    if (access(target, W_OK) != 0 && errno != ENOENT)
        return false;
    // Not named after the target, whose name may already be as long as a name can be.
    char temporary[PATH_MAX + 64];
    PUT(temporary, "%.*s.ddpbench-%d-%.0f.tmp", folder_length(target), target, (int)getpid(),
        1e6 * clock_now());
    FILE *out = fopen(temporary, "wxe");
    if (!out)
        return false;
    // Whoever could read the old file can read the new one. Some file systems have no modes.
    struct stat old;
    if (stat(target, &old) == 0)
        (void)fchmod(fileno(out), old.st_mode & ACCESSPERMS);
    if (write_and_close(file, record, out, is_final) && rename(temporary, target) == 0) {
        file->has_been_written = stat(target, &file->written) == 0;
        file->holds_pass = record->verdict == VERDICT_PASS;
        return true;
    }
    int reason = errno;
    (void)unlink(temporary);
    errno = reason;
    return false;
}

bool output_file_write(struct output_file *file, const struct record *record, bool is_final)
{
    if (output_file_is_stream(file)) {
        if (!is_final)
            return access(file->path, W_OK) == 0;
        // A second document would spoil the first.
        if (file->has_been_sent)
            return true;
        file->has_been_sent = true;
        FILE *out = fopen(file->path, "ae");
        return out && write_and_close(file, record, out, false);
    }
    struct text target = {0};
    follow_links(file->path, &target);
    bool written = replace(file, record, target.chars, is_final);
    // A pass that this process has taken back must not stay, and its room may be all there is.
    if (!written && file->holds_pass && record->verdict != VERDICT_PASS &&
        unlink(target.chars) == 0)
        written = replace(file, record, target.chars, is_final);
    text_free(&target);
    return written;
}

bool output_file_was_replaced(const struct output_file *file)
{
    struct stat now;
    return file->has_been_written && stat(file->path, &now) == 0 &&
           (now.st_ino != file->written.st_ino || now.st_size != file->written.st_size);
}
