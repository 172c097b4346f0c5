// Asks a rank's device, in a hang, whether it is alive and what it knows of its own health.
#pragma once

#include "job/progress.h"

struct device_check {
    struct progress *progress;
    bool (*answers)(void *device); // NULL without a device, or a way to ask it
    void *device;
    atomic_bool has_answered, health_is_read;
    struct error health; // once it is
};

void device_check_start(struct device_check *check, const struct rank_state *own);
bool device_check_is_done(struct device_check *check);

// Adds what is known by now to the state.
void device_check_finish(struct device_check *check, struct rank_state *own);
