#include "core/memory.h"

#include "core/settings.h"
#include "core/support.h"
#include "kernels.h"

#include <stdlib.h>
#include <sys/mman.h>

// Addresses that follow an allocation and belong to no other, so that a stray index misses.
enum { GAP_BYTES = 1 << 16 };

struct allocation {
    struct allocation *next;
    int owner;
    size_t bytes;
    char *address; // what the caller holds
    char *view;    // where the data is; the same for pinned memory
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static uint64_t used_bytes[SIM_MAX_DEVICES];

static char *map(size_t bytes, int protection)
{
    void *pages = mmap(NULL, bytes + GAP_BYTES, protection,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void discard(struct allocation *allocation)
{
    size_t length = allocation->bytes + GAP_BYTES;
    if (allocation->address && allocation->address != allocation->view)
        sim_require(munmap(allocation->address, length), "munmap");
    if (allocation->view)
        sim_require(munmap(allocation->view, length), "munmap");
    free(allocation);
}

static void *allocate_locked(int owner, size_t bytes)
{
    uint64_t room =
        owner == SIM_PINNED ? SIZE_MAX / 2 : sim_settings()->memory_bytes - used_bytes[owner];
    if (bytes > room)
        return NULL;
    struct allocation *allocation = sim_allocate(sizeof *allocation);
    allocation->owner = owner;
    allocation->bytes = bytes;
    allocation->view = map(bytes, PROT_READ | PROT_WRITE);
    allocation->address = owner == SIM_PINNED ? allocation->view : map(bytes, PROT_NONE);
    if (!allocation->view || !allocation->address) {
        discard(allocation);
        return NULL;
    }
    if (owner != SIM_PINNED)
        used_bytes[owner] += bytes;
    allocation->next = allocations;
    allocations = allocation;
    return allocation->address;
}

void *sim_memory_allocate(int owner, size_t bytes)
{
    sim_lock(&mutex);
    void *address = allocate_locked(owner, bytes);
    sim_unlock(&mutex);
    return address;
}

bool sim_memory_free(void *address)
{
    sim_lock(&mutex);
    struct allocation **link = &allocations;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    struct allocation *allocation = *link;
    bool found = allocation != NULL;
    if (found) {
        *link = allocation->next;
        if (allocation->owner != SIM_PINNED)
            used_bytes[allocation->owner] -= allocation->bytes;
        discard(allocation);
    }
    sim_unlock(&mutex);
    return found;
}

struct place {
    int owner;
    char *view;
    size_t room; // from here to the end of the allocation
};

static struct place locate(const void *address)
{
    struct place place = {.owner = SIM_UNKNOWN_MEMORY};
    sim_lock(&mutex);
    for (const struct allocation *each = allocations; each; each = each->next) {
        uintptr_t offset = (uintptr_t)address - (uintptr_t)each->address;
        if (offset <= each->bytes) {
            place = (struct place){each->owner, each->view + offset, each->bytes - offset};
            break;
        }
    }
    sim_unlock(&mutex);
    return place;
}

int sim_memory_owner(const void *address)
{
    return locate(address).owner;
}

void *sim_memory_view(int owner, const void *address, size_t bytes)
{
    struct place place = locate(address);
    return place.owner == owner && bytes <= place.room ? place.view : NULL;
}

bool sim_memory_view_lives(const void *view, size_t bytes)
{
    bool lives = false;
    sim_lock(&mutex);
    for (const struct allocation *each = allocations; each && !lives; each = each->next) {
        uintptr_t offset = (uintptr_t)view - (uintptr_t)each->view;
        lives = offset <= each->bytes && bytes <= each->bytes - offset;
    }
    sim_unlock(&mutex);
    return lives;
}

struct sim_span sim_memory_span(int device, uintptr_t address)
{
    struct sim_span span = {0};
    sim_lock(&mutex);
    for (const struct allocation *each = allocations; each && !span.view; each = each->next)
        if (address - (uintptr_t)each->address < each->bytes &&
            (each->owner == device || each->owner == SIM_PINNED))
            span = (struct sim_span){(uintptr_t)each->address, each->bytes, each->view};
    sim_unlock(&mutex);
    return span;
}

void *sim_device_span(const void *device_address, size_t bytes)
{
    struct place place = locate(device_address);
    return place.owner >= 0 && bytes <= place.room ? place.view : NULL;
}

uint64_t sim_memory_available(int device)
{
    sim_lock(&mutex);
    uint64_t available = sim_settings()->memory_bytes - used_bytes[device];
    sim_unlock(&mutex);
    return available;
}
