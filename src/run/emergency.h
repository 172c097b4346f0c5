// What the watchdog has done when a run cannot end in order. Only here is the process ended.
#ifndef RUN_EMERGENCY_H
#define RUN_EMERGENCY_H

#include "run/run.h"

struct watchdog_client emergency_client(struct run *run);

#endif
