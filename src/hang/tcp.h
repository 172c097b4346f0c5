#pragma once

#include <stdbool.h>

// Whether one of this process's own TCP sockets is retransmitting in vain. The kernel of a stopped
// peer still acknowledges, so this tells a cut link from a stopped rank.
bool tcp_is_unanswered(void);
