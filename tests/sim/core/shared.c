#include "core/shared.h"

#include "core/support.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define PREFIX "ddpsim-"

enum { KEY_DIGITS = 16, ABANDONED_SECONDS = 3600 };

void sim_shared_name(uint64_t key, char name[SHARED_NAME_SIZE])
{
    sim_format(name, SHARED_NAME_SIZE, "/" PREFIX "%0*" PRIx64, KEY_DIGITS, key);
}

void *sim_shared_map(const char *name, size_t bytes, bool create)
{
    int file = shm_open(name, create ? O_RDWR | O_CREAT : O_RDWR, S_IRUSR | S_IWUSR);
    if (file < 0 && errno == ENOENT && !create)
        return NULL;
    sim_require(file < 0 ? -1 : 0, "shm_open");
    // Unlike ftruncate this never shrinks what another rank has grown. The rest stays sparse.
    int status = EINTR;
    while (status == EINTR)
        status = posix_fallocate(file, (off_t)bytes - 1, 1);
    sim_require(status, "posix_fallocate in /dev/shm");
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    sim_require(memory == MAP_FAILED ? -1 : 0, "mmap");
    sim_require(close(file), "close");
    return memory;
}

void sim_shared_unmap(void *memory, size_t bytes)
{
    sim_require(munmap(memory, bytes), "munmap");
}

void sim_shared_unlink(const char *name)
{
    if (shm_unlink(name) != 0 && errno != ENOENT)
        sim_require(-1, "shm_unlink");
}

static bool is_abandoned(DIR *directory, const char *name)
{
    struct stat status;
    return strncmp(name, PREFIX, strlen(PREFIX)) == 0 &&
           strlen(name) == strlen(PREFIX) + KEY_DIGITS &&
           fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
           time(NULL) - status.st_mtime > ABANDONED_SECONDS;
}

void sim_shared_sweep(void)
{
    DIR *directory = opendir("/dev/shm");
    if (!directory)
        return;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory))
        if (is_abandoned(directory, entry->d_name))
            sim_shared_unlink(entry->d_name);
    sim_require(closedir(directory), "closedir");
}
