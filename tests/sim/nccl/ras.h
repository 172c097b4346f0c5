// The client port of NCCL's RAS thread.
#ifndef SIM_RAS_H
#define SIM_RAS_H

// Listens at NCCL_RAS_ADDR, if that is set to a port of 127.0.0.1.
void ras_start(void);

#endif
