// Pure rules that turn every rank's facts into set-up findings. The record's ranks are filled in.
#ifndef DOCTOR_RULES_H
#define DOCTOR_RULES_H

#include "doctor/facts.h"

// Each returns whether the run can go on.
bool rules_check_options(const struct facts *facts, struct record *record);
bool rules_check_devices(const struct facts *facts, struct record *record);

// Only `no-device`: for what opening the devices and the library has since shown.
bool rules_check_obstacles(const struct facts *facts, struct record *record);

// The most ranks that have been given one device.
int rules_most_sharers(const struct facts *facts, const struct record *record);

#endif
