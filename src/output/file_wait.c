#include "output/file_wait.h"

#include "base/clock.h"
#include "base/lock.h"

#include <errno.h>

void file_wait_begin(struct file_wait *wait, int file, double limit)
{
    int reason = errno;
    lock(&wait->lock);
    wait->file = file;
    wait->since = clock_now();
    wait->limit = limit;
    unlock(&wait->lock);
    errno = reason;
}

void file_wait_end(struct file_wait *wait)
{
    file_wait_begin(wait, 0, 0);
}

bool file_wait_is_on(struct file_wait *wait)
{
    if (pthread_mutex_trylock(&wait->lock) != 0)
        return true;
    bool is_on = wait->limit > 0;
    unlock(&wait->lock);
    return is_on;
}

bool file_wait_seize(struct file_wait *wait)
{
    lock(&wait->lock);
    if (wait->limit > 0 && clock_now() - wait->since > wait->limit)
        return true;
    unlock(&wait->lock);
    return false;
}
