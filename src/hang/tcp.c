#include "hang/tcp.h"

#include <dirent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

static bool is_unanswered(int descriptor)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &length) != 0)
        return false;
    // A full receive window also repeats segments, but each of those is acknowledged.
    enum { SILENT_MILLISECONDS = 2000 };
    return info.tcpi_retransmits > 0 &&
           (info.tcpi_state == TCP_SYN_SENT || info.tcpi_last_ack_recv > SILENT_MILLISECONDS) &&
           (info.tcpi_state == TCP_SYN_SENT || info.tcpi_unacked > 0);
}

bool tcp_is_unanswered(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = entry->d_name[0] != '.' && is_unanswered((int)strtol(entry->d_name, NULL, 10));
    (void)closedir(folder);
    return found;
}
