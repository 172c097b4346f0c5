#include "tally.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned long calls[FUNCTION_COUNT];
static unsigned long faults;
static unsigned long input_digest;
static int log_file = -1;

static void open_log(const char *prefix)
{
    char *path;
    if (asprintf(&path, "%s.%d", prefix, world_rank()) < 0)
        shim_die("cannot name the log");
    log_file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (log_file < 0)
        shim_die("DDPSHIM_LOG: cannot write %s: %s", path, strerror(errno));
    free(path);
}

static size_t append_count(char *text, size_t room, const char *name, unsigned long count)
{
    int length = snprintf(text, room, "%s %20lu\n", name, count);
    if (length < 0 || (size_t)length >= room)
        shim_die("the log does not fit its buffer");
    return (size_t)length;
}

/* Rewritten at every event, since a rank may be killed at any time. Its length is fixed. */
static void write_log(const char *prefix)
{
    char text[1024];
    size_t length = append_count(text, sizeof text, "fired", faults);
    length += append_count(text + length, sizeof text - length, "input_digest", input_digest);
    for (enum function function = 0; function < FUNCTION_COUNT; function++)
        length += append_count(text + length, sizeof text - length, function_names[function],
                               calls[function]);
    if (log_file < 0)
        open_log(prefix);
    if (pwrite(log_file, text, length, 0) != (ssize_t)length)
        shim_die("DDPSHIM_LOG: cannot write: %s", strerror(errno));
}

static void count_event(unsigned long *counter)
{
    const char *prefix = getenv("DDPSHIM_LOG");
    if (!prefix)
        return;
    shim_lock();
    ++*counter;
    write_log(prefix);
    shim_unlock();
}

void tally_call(enum function function)
{
    count_event(&calls[function]);
}

void tally_fault(void)
{
    count_event(&faults);
}

void tally_input(const void *data, size_t bytes)
{
    enum { DIGESTED_BYTES = 256, MULTIPLIER = 1000003 };
    const unsigned char *input = data;
    shim_lock();
    for (size_t i = 0; i < bytes && i < DIGESTED_BYTES; i++)
        input_digest = input_digest * MULTIPLIER + input[i];
    shim_unlock();
}
