// The part of a watchdog's exchange that does without MPI's network: TCP probes of a few
// neighbours, and news by way of the launcher.
#pragma once

#include "hang/exchange.h"
#include "hang/prober.h"
#include "job/progress.h"

struct survey {
    struct progress *progress;
    bool has_relay;

    struct prober prober;
    bool has_begun;
    struct relay *contacts, *states;
    int awaited[MOST_TCP_PROBES], awaited_count; // ranks whose contacts the relay is to bring
    int *missing, missing_count;                 // likewise, their states
};

// True once the probes have no more to learn.
bool survey_step(struct survey *survey, const struct exchange *exchange, double elapsed);

// Ends the probes, and adds what TCP shows to this rank's state.
void survey_finish(struct survey *survey, struct exchange *exchange);

// exchange_states(), and what the relay has brought of the ranks that are absent.
struct rank_state *survey_states(const struct survey *survey, const struct exchange *exchange);
