// A rank's side of a scenario on simulated Gaudis.
#ifndef SIM_GAUDI_HARNESS_H
#define SIM_GAUDI_HARNESS_H

#include "gaudi/api.h"
#include "tests/scenario.h"

extern const struct suite backend_suite, hccl_suite, synapse_suite;

extern uint32_t device;
extern void *stream;

// Acquires the rank's module and creates `stream`.
void open_gaudi(void);
// The same, then joins all ranks.
void *open_world(void);
// Every rank calls this, and gets the id that the first made.
hcclUniqueId shared_id(void);

void *device_buffer(size_t bytes);
void *mapped_buffer(size_t bytes);
// Both wait for `stream`.
void upload(void *target, const void *source, size_t bytes);
void download(void *target, const void *source, size_t bytes);

#endif
