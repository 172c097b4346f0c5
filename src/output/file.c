#include "output/file.h"

#include "base/clock.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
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

// A record as `file` renders it, or else the bytes.
struct content {
    const struct output_file *file;
    const struct record *record;
    const void *bytes;
    size_t size;
};

static bool put_content(const struct content *content, FILE *out)
{
    if (!content->file)
        return fwrite(content->bytes, 1, content->size, out) == content->size;
    // A program that calls the library may have chosen a locale with decimal commas.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    locale_t callers = uselocale(plain);
    bool rendered = content->file->render(content->record, out);
    uselocale(callers);
    freelocale(plain);
    return rendered;
}

static bool write_and_close(const struct content *content, FILE *out, bool syncs)
{
    bool ok = put_content(content, out) && fflush(out) == 0 && !ferror(out) &&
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

// Where a file is or would be: its folder, and its name there.
static bool locate(const struct output_file *file, struct stat *folder, struct text *name)
{
    struct text target = {0};
    follow_links(file->path, &target);
    target.length = (size_t)folder_length(target.chars);
    text_add(name, "%s", target.chars + target.length);
    text_add(&target, ".");
    bool is_found = !output_file_is_stream(file) && stat(target.chars, folder) == 0;
    text_free(&target);
    return is_found;
}

bool output_files_are_one(const struct output_file *a, const struct output_file *b)
{
    struct stat folders[2];
    struct text names[2] = {0};
    bool are_one = locate(a, &folders[0], &names[0]) && locate(b, &folders[1], &names[1]) &&
                   folders[0].st_dev == folders[1].st_dev &&
                   folders[0].st_ino == folders[1].st_ino &&
                   strcmp(text_chars(&names[0]), text_chars(&names[1])) == 0;
    text_free(&names[0]);
    text_free(&names[1]);
    return are_one;
}

// Removes a pass that could not be replaced. Its room may then be enough for the truth.
static bool take_back_pass(const struct output_file *file, const char *target)
{
    int reason = errno;
    bool is_ours =
        file->has_been_written || (file->outdates_old && (reason == ENOSPC || reason == EDQUOT));
    FILE *in = is_ours ? fopen(target, "re") : NULL;
    char start[4096] = "";
    if (in) {
        start[fread(start, 1, sizeof start - 1, in)] = '\0';
        (void)fclose(in); // only read
    }
    bool is_removed = strstr(start, file->sign_of_pass) && unlink(target) == 0;
    errno = reason;
    return is_removed;
}

static bool replace(const char *target, const struct content *content, bool syncs)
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
    if (write_and_close(content, out, syncs) && rename(temporary, target) == 0)
        return true;
    int reason = errno;
    (void)unlink(temporary);
    errno = reason;
    return false;
}

bool output_file_write(struct output_file *file, const struct record *record, bool is_final)
{
    const struct content content = {file, record};
    if (output_file_is_stream(file)) {
        if (!is_final)
            return access(file->path, W_OK) == 0;
        // A second document would spoil the first.
        if (file->has_been_sent)
            return true;
        file->has_been_sent = true;
        FILE *out = fopen(file->path, "ae");
        return out && write_and_close(&content, out, false);
    }
    struct text target = {0};
    follow_links(file->path, &target);
    bool written = replace(target.chars, &content, is_final);
    if (!written && record->verdict != VERDICT_PASS && take_back_pass(file, target.chars))
        written = replace(target.chars, &content, is_final);
    if (written)
        file->has_been_written = stat(target.chars, &file->written) == 0;
    text_free(&target);
    return written;
}

bool output_file_store(const char *path, const void *bytes, size_t size)
{
    return replace(path, &(struct content){.bytes = bytes, .size = size}, true);
}

bool output_file_was_replaced(const struct output_file *file)
{
    struct stat now;
    return file->has_been_written && stat(file->path, &now) == 0 &&
           (now.st_ino != file->written.st_ino || now.st_size != file->written.st_size);
}

void output_wait_until_read(void)
{
    static const double OUTPUT_SECONDS = 1;
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return;
    int unread;
    for (double start = clock_now(); clock_now() - start < OUTPUT_SECONDS; clock_sleep(0.005))
        if (ioctl(STDOUT_FILENO, FIONREAD, &unread) != 0 || unread == 0)
            return;
}
