#include "output/file.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <sys/file.h>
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

// Closes `out`, and keeps the errno of the first failure.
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

// Zero if there is no such file.
static struct stat status_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

static bool has_changed(const char *path, const struct stat *then)
{
    struct stat now = status_of(path);
    return now.st_nlink > 0 && (now.st_ino != then->st_ino || now.st_size != then->st_size);
}

// With `held`, the new file stays open there, and locked. Some file systems have no locks or modes.
static bool replace(const char *target, const struct content *content, bool syncs, FILE **held)
{
    // Not named after the target, whose name may already be as long as a name can be.
    char temporary[PATH_MAX + 64];
    PUT(temporary, "%.*s.ddpbench-%d-%.0f.tmp", folder_length(target), target, (int)getpid(),
        1e6 * clock_now());
    struct stat old = status_of(target);
    FILE *out = fopen(temporary, "wxe");
    if (!out)
        return false;
    if (old.st_nlink > 0)
        (void)fchmod(fileno(out), old.st_mode & ACCESSPERMS);
    bool ok = write_and_close(content, out, syncs);
    FILE *lock = ok && held ? fopen(temporary, "r+e") : NULL;
    if (lock)
        (void)flock(fileno(lock), LOCK_EX | LOCK_NB);
    // This process may have been held up for so long that another rank has had the last word.
    if (ok && held && !content->file->ignores_claim && has_changed(target, &old)) {
        ok = false;
        errno = EBUSY;
    }
    ok = ok && rename(temporary, target) == 0;
    int reason = errno;
    FILE *unwanted = ok && held ? *held : lock;
    if (unwanted)
        (void)fclose(unwanted); // nothing was written through it
    if (!ok)
        (void)unlink(temporary);
    else if (held)
        *held = lock;
    errno = reason;
    return ok;
}

static bool may_replace(const struct output_file *file, const char *target)
{
    if (access(target, W_OK) != 0)
        return errno == ENOENT;
    bool is_ours =
        file->ignores_claim || (file->has_been_written && !output_file_was_replaced(file));
    FILE *other = is_ours ? NULL : fopen(target, "re");
    bool is_busy = other && flock(fileno(other), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (other)
        (void)fclose(other); // only read
    errno = EBUSY;
    return !is_busy;
}

// The room that this frees may then be enough for the truth.
static bool discard_stale(struct output_file *file, const char *target)
{
    int reason = errno;
    output_file_close(file);
    bool is_gone = unlink(target) == 0 || truncate(target, 0) == 0;
    errno = reason;
    return is_gone;
}

// Opened at the first save, so that a pipe without a reader is refused before any test.
static FILE *open_stream(const struct output_file *file)
{
    static const double READER_SECONDS = 3; // it may be starting at the same time
    int descriptor = output_file_is_stdout(file) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    for (double start = clock_now(); descriptor < 0; clock_sleep(0.01)) {
        descriptor = open(file->path, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
        if (descriptor < 0 && (errno != ENXIO || clock_now() - start > READER_SECONDS))
            return NULL;
        if (descriptor >= 0)
            (void)fcntl(descriptor, F_SETFL, O_APPEND); // at worst a full pipe fails the write
    }
    return alloc_checked(fdopen(descriptor, "w"));
}

static bool send_once(struct output_file *file, const struct content *content, bool is_final)
{
    if (file->has_been_sent) // a second document would spoil the first
        return true;
    FILE *out = file->held ? file->held : open_stream(file);
    file->held = is_final ? NULL : out;
    file->has_been_sent = is_final;
    return out && (!is_final || write_and_close(content, out, false));
}

bool output_file_write(struct output_file *file, const struct record *record, bool is_final)
{
    const struct content content = {file, record};
    if (output_file_is_stream(file))
        return send_once(file, &content, is_final);
    struct text path = {0};
    follow_links(file->path, &path);
    const char *target = path.chars;
    bool passes = record->verdict == VERDICT_PASS;
    bool is_stale = file->has_been_written ? file->says_pass && !passes : file->outdates_old;
    FILE **held = file->is_claimed ? &file->held : NULL;
    bool written =
        may_replace(file, target) &&
        (replace(target, &content, is_final, held) ||
         (is_stale && discard_stale(file, target) && replace(target, &content, is_final, held)));
    if (written) {
        file->has_been_written = stat(target, &file->written) == 0;
        file->says_pass = passes;
    }
    text_free(&path);
    return written;
}

void output_file_close(struct output_file *file)
{
    if (file->held)
        (void)fclose(file->held); // nothing was written through it
    file->held = NULL;
}

bool output_file_is_stdout(const struct output_file *file)
{
    struct stat own, out, null;
    return output_file_is_stream(file) && stat(file->path, &own) == 0 &&
           fstat(STDOUT_FILENO, &out) == 0 && own.st_dev == out.st_dev &&
           own.st_ino == out.st_ino &&
           (stat("/dev/null", &null) != 0 || own.st_rdev != null.st_rdev);
}

bool output_file_store(const char *path, const void *bytes, size_t size)
{
    return may_replace(&(struct output_file){0}, path) &&
           replace(path, &(struct content){.bytes = bytes, .size = size}, true, NULL);
}

void output_file_look(struct output_file *file)
{
    file->written = status_of(file->path);
}

bool output_file_was_replaced(const struct output_file *file)
{
    return file->path && has_changed(file->path, &file->written);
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
