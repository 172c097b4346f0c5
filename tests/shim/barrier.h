/* Faults in the barrier under test. */
#ifndef DDPSHIM_BARRIER_H
#define DDPSHIM_BARRIER_H

/* Completes the barrier that this rank last left without waiting, if there is one. */
void finish_abandoned_barrier(void);

#endif
