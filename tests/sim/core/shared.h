// Named shared memory, through which ranks meet. A name lives only until all have arrived.
#ifndef SIM_SHARED_H
#define SIM_SHARED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SHARED_NAME_SIZE = 32 };

void sim_shared_name(uint64_t key, char name[SHARED_NAME_SIZE]);
// Maps the first bytes of the object, growing it as needed. NULL if it neither exists nor is to
// be created.
void *sim_shared_map(const char *name, size_t bytes, bool create);
void sim_shared_unmap(void *memory, size_t bytes);
void sim_shared_unlink(const char *name);
// Removes the names that jobs killed during set-up left behind long ago.
void sim_shared_sweep(void);

#endif
