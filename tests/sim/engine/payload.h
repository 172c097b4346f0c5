// Moves data between a rank's buffers and the staging slots, corrupting it where a fault says so.
// Offsets and lengths are in bytes.
#ifndef SIM_PAYLOAD_H
#define SIM_PAYLOAD_H

#include "engine/operation.h"

void payload_stage(const struct operation *operation, unsigned char *slot, uint64_t offset,
                   size_t length);
void payload_deliver(const struct operation *operation, const unsigned char *slot, uint64_t offset,
                     size_t length);
// Does the damage that needs the whole buffer, once all data has moved.
void payload_finish(const struct operation *operation, int device);

#endif
