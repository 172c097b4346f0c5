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

enum sim_origin { SIM_ALLOCATED, SIM_REGISTERED, SIM_IMPORTED };

// What another process needs to map an allocation.
struct sim_export {
    int segment;
    size_t bytes;
};

// NULL if it does not fit.
void *sim_memory_allocate(int owner, size_t bytes);
// False unless the address starts a live allocation.
bool sim_memory_free(void *address);
// The same for memory of any origin.
bool sim_memory_release(void *address, enum sim_origin origin);
// Makes the caller's own memory count as pinned.
void sim_memory_register(void *address, size_t bytes);
// False unless the address starts a device's allocation. Its data moves, so none may be in flight.
bool sim_memory_export(const void *address, struct sim_export *export);
// It counts as that device's, but takes none of its room. NULL if the allocation is gone.
void *sim_memory_import(int device, struct sim_export export);
// Like memset, but zeros commit no page.
void sim_memory_fill(void *view, int value, size_t bytes);

int sim_memory_owner(const void *address);
// The host's view of the range, or NULL unless it lies inside one allocation of that owner.
void *sim_memory_view(int owner, const void *address, size_t bytes);
// The allocation around the address, or an empty span if a kernel on that device cannot reach it.
struct sim_span sim_memory_span(int device, uintptr_t address);
// Whether a view that was taken earlier still lies inside an allocation.
bool sim_memory_view_lives(const void *view, size_t bytes);
uint64_t sim_memory_available(int device);

#endif
