// The kernel's counts of TCP segments, for the whole host.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tcp_counts {
    uint64_t sent, resent;
};

bool tcp_read_counts(struct tcp_counts *counts);
