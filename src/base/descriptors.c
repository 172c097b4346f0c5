#include "base/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

void descriptors_raise_limit(void)
{
    // Some libraries keep a table as long as the limit, which systemd may put at 2^30.
    enum { AMPLE = 1 << 20 };
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= AMPLE)
        return;
    limit.rlim_cur = limit.rlim_max < AMPLE ? limit.rlim_max : AMPLE;
    (void)setrlimit(RLIMIT_NOFILE, &limit); // the limit that holds is checked later
}

int64_t descriptors_limit(void)
{
    long limit = sysconf(_SC_OPEN_MAX);
    return limit > 0 ? limit : 0;
}

int64_t descriptors_count(bool (*test)(int descriptor))
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return 0;
    int64_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != dirfd(folder))
            count += !test || test(descriptor);
    }
    (void)closedir(folder);
    return count;
}

int64_t descriptors_open(void)
{
    return descriptors_count(NULL);
}

bool descriptors_are_exhausted(void)
{
    int file = open("/", O_PATH | O_CLOEXEC);
    if (file < 0)
        return errno == EMFILE;
    (void)close(file);
    return false;
}

void descriptors_take_spare(int spare)
{
    (void)unshare(CLONE_FILES); // or else a library's thread may get there first
    (void)close(spare);
}
