#include "base/input_file.h"

#include "base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// Returns -1, with errno set, on failure.
static int open_within(const char *path, size_t limit, struct stat *status)
{
    // Without O_NONBLOCK, a named pipe that nobody writes to would be waited on for ever.
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return -1;
    bool is_open = fstat(descriptor, status) == 0 && fcntl(descriptor, F_SETFL, 0) == 0;
    if (is_open && (!S_ISREG(status->st_mode) || (uint64_t)status->st_size <= limit))
        return descriptor;
    int reason = is_open ? EFBIG : errno;
    (void)close(descriptor); // unread
    errno = reason;
    return -1;
}

// Returns 0 or an errno.
static int read_all(struct input_file *file, int descriptor, size_t expected, size_t limit)
{
    for (size_t capacity = 0; file->size <= limit;) {
        if (file->size == capacity) {
            capacity = capacity ? 2 * capacity : expected + 4096;
            capacity = capacity > limit ? limit + 1 : capacity;
            file->bytes = alloc_checked(realloc(file->bytes, capacity));
        }
        ssize_t got = read(descriptor, file->bytes + file->size, capacity - file->size);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return errno;
        file->size += got > 0 ? (size_t)got : 0;
    }
    return EFBIG;
}

bool input_file_read(struct input_file *file, const char *path, size_t limit)
{
    *file = (struct input_file){0};
    struct stat status;
    int descriptor = open_within(path, limit, &status);
    int error = descriptor < 0 ? errno : read_all(file, descriptor, (size_t)status.st_size, limit);
    if (descriptor >= 0 && close(descriptor) != 0 && error == 0)
        error = errno;
    if (error != 0)
        input_file_free(file);
    file->error = error;
    return error == 0;
}

void input_file_free(struct input_file *file)
{
    free(file->bytes);
    *file = (struct input_file){0};
}

void input_file_explain(const struct input_file *file, const char *path, size_t limit,
                        struct text *problem)
{
    if (file->error == EFBIG)
        text_add(problem, "%s: is larger than the limit of %s", path, label_bytes(limit).chars);
    else
        text_add(problem, "%s: cannot be read: %s", path, strerror(file->error));
}

bool input_file_load(struct input_file *file, const char *path, size_t limit, struct text *problem)
{
    if (input_file_read(file, path, limit))
        return true;
    input_file_explain(file, path, limit, problem);
    return false;
}

FILE *input_file_open(const char *path, size_t limit, struct text *problem)
{
    int descriptor = open_within(path, limit, &(struct stat){0});
    if (descriptor >= 0)
        return alloc_checked(fdopen(descriptor, "r"));
    input_file_explain(&(struct input_file){.error = errno}, path, limit, problem);
    return NULL;
}

static bool has_mark(const char *bytes, size_t size, const char *mark)
{
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

bool input_is_compressed(const char *bytes, size_t size)
{
    static const char *const MARKS[] = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ", "BZh9",
                                        "PK\3\4"};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (has_mark(bytes, size, MARKS[i]))
            return true;
    return false;
}

bool input_is_utf16(const char *bytes, size_t size)
{
    return has_mark(bytes, size, "\xff\xfe") || has_mark(bytes, size, "\xfe\xff");
}
