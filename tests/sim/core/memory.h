// Device memory, whose addresses fault on the host, and pinned host memory.
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The owner of memory is a device's ordinal, or one of these.
enum { SIM_PINNED = -1, SIM_UNKNOWN_MEMORY = -2 };

// An allocation: the address that a kernel uses, and where the host finds the data.
struct sim_span {
    uintptr_t address;
    size_t bytes;
    char *view;
};

// NULL if it does not fit.
void *sim_memory_allocate(int owner, size_t bytes);
// False unless the address starts a live allocation.
bool sim_memory_free(void *address);
int sim_memory_owner(const void *address);
// The host's view of the range, or NULL unless it lies inside one allocation of that owner.
void *sim_memory_view(int owner, const void *address, size_t bytes);
// The allocation around the address, or an empty span if a kernel on that device cannot reach it.
struct sim_span sim_memory_span(int device, uintptr_t address);
// Whether a view that was taken earlier still lies inside an allocation.
bool sim_memory_view_lives(const void *view, size_t bytes);
uint64_t sim_memory_available(int device);

#endif
