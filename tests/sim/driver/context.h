// Whether a thread has chosen a device.
#ifndef SIM_CONTEXT_H
#define SIM_CONTEXT_H

void sim_bind_context(int device);

#endif
