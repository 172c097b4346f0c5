#include "suite/links/tcp.h"

#include "base/sysfile.h"

#include <stdlib.h>

// The columns are those of RFC 1213, and have never moved. The first is always 1, which tells the
// line of figures from its heading.
bool tcp_read_counts(struct tcp_counts *counts)
{
    enum { OUT_SEGS = 10 };
    char line[512], *at = line;
    if (!sysfile_line("/proc/net/snmp", "Tcp: 1 ", line, sizeof line))
        return false;
    for (int column = 1; column <= OUT_SEGS; column++)
        counts->sent = strtoull(at, &at, 10);
    counts->resent = strtoull(at, &at, 10);
    return true;
}
