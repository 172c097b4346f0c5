/* Faults in the collectives under test. */
#ifndef DDPSHIM_COLLECTIVES_H
#define DDPSHIM_COLLECTIVES_H

/* Completes the barrier that this rank last left without waiting, if there is one. */
void finish_abandoned_barrier(void);

#endif
