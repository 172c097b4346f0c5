#include "probe/log_tap.h"

#include "base/alloc.h"
#include "base/lock.h"
#include "base/sysfile.h"
#include "record/record.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Lives as long as the process, since NCCL may log at any time, and must never find the pipe
// closed.
struct relay {
    int from, to;
    pthread_mutex_t lock; // over the rest
    struct log_filter filter;
    struct nccl_choice choice;
    char line[4096];
    size_t length;
};

static void pass_on(struct relay *relay)
{
    relay->line[relay->length] = '\0';
    relay->length = 0;
    nccl_log_digest(&relay->choice, relay->line);
    // One write for each line, so that it cannot break into a row of results.
    const char *wanted = nccl_log_filter(&relay->filter, relay->line);
    while (wanted && write(relay->to, wanted, strlen(wanted)) < 0 && errno == EINTR)
        continue;
}

static void drain(struct relay *relay)
{
    lock(&relay->lock);
    char chunk[4096];
    for (ssize_t got; (got = read(relay->from, chunk, sizeof chunk)) > 0;) {
        for (ssize_t i = 0; i < got; i++) {
            relay->line[relay->length++] = chunk[i];
            if (chunk[i] == '\n' || relay->length == sizeof relay->line - 1)
                pass_on(relay);
        }
    }
    unlock(&relay->lock);
}

static void *keep_draining(void *argument)
{
    struct relay *relay = argument;
    struct pollfd pipe_end = {relay->from, POLLIN};
    while (poll(&pipe_end, 1, -1) < 0 || !(pipe_end.revents & (POLLNVAL | POLLHUP)))
        drain(relay);
    return NULL;
}

// NULL if NCCL could not be given a pipe. It opens its log by name, and falls back to stdout.
static struct relay *start_relay(struct log_filter filter, const char *users_file)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return NULL;
    char name[NAME_BYTES];
    PUT(name, "/proc/self/fd/%d", ends[1]);
    struct relay *relay = NEW_ARRAY(struct relay, 1);
    *relay = (struct relay){ends[0], STDOUT_FILENO, PTHREAD_MUTEX_INITIALIZER, filter};
    pthread_t thread;
    if (access(name, W_OK) != 0 || pthread_create(&thread, NULL, keep_draining, relay) != 0) {
        (void)close(ends[0]);
        (void)close(ends[1]);
        free(relay);
        return NULL;
    }
    (void)pthread_detach(thread); // cannot fail for a thread just made
    int file = *users_file ? open(users_file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    lock(&relay->lock);
    relay->to = file >= 0 ? file : STDOUT_FILENO;
    unlock(&relay->lock);
    // Where the user's own choice of subsystems has no effect, it would only hide the network.
    if (setenv("NCCL_DEBUG_FILE", name, 1) == 0 && filter.level < LOG_INFO &&
        setenv("NCCL_DEBUG", "INFO", 1) == 0 && !filter.escalates)
        (void)setenv("NCCL_DEBUG_SUBSYS", "INIT", 1); // at worst the network stays unknown
    return relay;
}

void log_tap_open(struct log_tap *tap, const struct settings *settings, bool may_set_variables)
{
    const char *escalates = settings_get(settings, "NCCL_WARN_ENABLE_DEBUG_INFO");
    const char *pattern = settings_get(settings, "NCCL_DEBUG_FILE");
    struct log_filter filter = {nccl_log_level(settings_get(settings, "NCCL_DEBUG")),
                                escalates && strcmp(escalates, "1") == 0};
    char host[HOST_BYTES];
    sysfile_host_name(host, sizeof host);
    if (pattern && filter.level >= LOG_WARN)
        nccl_log_file_name(pattern, host, getpid(), &tap->file);
    if (may_set_variables && (filter.level < LOG_INFO || tap->file.length == 0))
        tap->relay = start_relay(filter, text_chars(&tap->file));
}

static void read_file(struct log_tap *tap, struct nccl_choice *choice)
{
    // A terminal or a pipe is not ours to read.
    struct stat status;
    if (stat(tap->file.chars, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    FILE *file = fopen(tap->file.chars, "re");
    if (!file)
        return;
    // Other ranks may be writing to the same file.
    char host[HOST_BYTES], own[HOST_BYTES + NAME_BYTES], line[4096];
    sysfile_host_name(host, sizeof host);
    PUT(own, "%.*s:%d:", (int)strcspn(host, "."), host, getpid());
    if (fseek(file, tap->read_up_to, SEEK_SET) == 0) {
        while (fgets(line, sizeof line, file))
            if (strstr(line, own))
                nccl_log_digest(choice, line);
        tap->read_up_to = ftell(file);
    }
    (void)fclose(file); // only read
}

void log_tap_read(struct log_tap *tap, struct nccl_choice *choice)
{
    if (tap->relay) {
        drain(tap->relay);
        lock(&tap->relay->lock);
        *choice = tap->relay->choice;
        unlock(&tap->relay->lock);
    } else if (tap->file.length > 0) {
        read_file(tap, choice);
    }
}

void log_tap_close(struct log_tap *tap)
{
    if (tap->relay)
        drain(tap->relay);
    text_free(&tap->file);
}
