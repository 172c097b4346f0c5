#include "core/memory.h"

#include "core/settings.h"
#include "core/support.h"
#include "kernels.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>

// Addresses that follow an allocation and belong to no other, so that a stray index misses.
enum { GAP_BYTES = 1 << 16 };
enum { NO_SEGMENT = -1, SMALLEST_PAGE_BYTES = 4096 };

struct allocation {
    struct allocation *next;
    enum sim_origin origin;
    int owner;
    int segment; // of System V shared memory, once it is exported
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

static void enrol(struct allocation *allocation)
{
    allocation->segment = NO_SEGMENT;
    allocation->next = allocations;
    allocations = allocation;
}

// NULL if there are no addresses left.
static struct allocation *make(enum sim_origin origin, int owner, size_t bytes)
{
    struct allocation *allocation = sim_allocate(sizeof *allocation);
    *allocation = (struct allocation){.origin = origin, .owner = owner, .bytes = bytes};
    allocation->view = map(bytes, PROT_READ | PROT_WRITE);
    allocation->address = owner == SIM_PINNED ? allocation->view : map(bytes, PROT_NONE);
    if (allocation->view && allocation->address)
        return allocation;
    discard(allocation);
    return NULL;
}

void *sim_memory_allocate(int owner, size_t bytes)
{
    sim_lock(&mutex);
    uint64_t room =
        owner == SIM_PINNED ? SIZE_MAX / 2 : sim_settings()->memory_bytes - used_bytes[owner];
    struct allocation *allocation = bytes <= room ? make(SIM_ALLOCATED, owner, bytes) : NULL;
    if (allocation)
        enrol(allocation);
    if (allocation && owner != SIM_PINNED)
        used_bytes[owner] += bytes;
    void *address = allocation ? allocation->address : NULL;
    sim_unlock(&mutex);
    return address;
}

static struct allocation **link_to(const void *address, enum sim_origin origin)
{
    struct allocation **link = &allocations;
    while (*link && ((*link)->address != address || (*link)->origin != origin))
        link = &(*link)->next;
    return link;
}

bool sim_memory_release(void *address, enum sim_origin origin)
{
    sim_lock(&mutex);
    struct allocation **link = link_to(address, origin);
    struct allocation *allocation = *link;
    bool found = allocation != NULL;
    if (found) {
        *link = allocation->next;
        if (origin == SIM_ALLOCATED && allocation->owner != SIM_PINNED)
            used_bytes[allocation->owner] -= allocation->bytes;
        if (origin == SIM_REGISTERED)
            free(allocation);
        else
            discard(allocation);
    }
    sim_unlock(&mutex);
    return found;
}

bool sim_memory_free(void *address)
{
    return sim_memory_release(address, SIM_ALLOCATED);
}

void sim_memory_register(void *address, size_t bytes)
{
    struct allocation *allocation = sim_allocate(sizeof *allocation);
    *allocation = (struct allocation){.origin = SIM_REGISTERED,
                                      .owner = SIM_PINNED,
                                      .bytes = bytes,
                                      .address = address,
                                      .view = address};
    sim_lock(&mutex);
    enrol(allocation);
    sim_unlock(&mutex);
}

static bool is_blank(const char *page, size_t bytes)
{
    return page[0] == 0 && memcmp(page, page + 1, bytes - 1) == 0;
}

void sim_memory_fill(void *view, int value, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += SMALLEST_PAGE_BYTES) {
        size_t length = sim_min(bytes - at, SMALLEST_PAGE_BYTES);
        if (value != 0 || !is_blank((char *)view + at, length))
            memset((char *)view + at, value, length);
    }
}

// NULL on failure. Without an address, it goes anywhere.
static char *attach(int segment, char *address)
{
    char *pages = shmat(segment, address, address ? SHM_REMAP : 0);
    return (intptr_t)pages == -1 ? NULL : pages;
}

// Like CUDA's handles, a System V segment needs neither a file descriptor nor room in /dev/shm.
// It is removed at once, so that it ends with its last user. Linux still lets others attach it.
static void share(struct allocation *allocation)
{
    int segment = shmget(IPC_PRIVATE, allocation->bytes, SHM_NORESERVE | 0600);
    sim_require(segment < 0 ? -1 : 0, "shmget");
    char *pages = attach(segment, NULL);
    sim_require(shmctl(segment, IPC_RMID, NULL), "shmctl");
    if (!pages)
        sim_die("shared memory cannot be attached");
    for (size_t at = 0; at < allocation->bytes; at += SMALLEST_PAGE_BYTES) {
        size_t length = sim_min(allocation->bytes - at, SMALLEST_PAGE_BYTES);
        if (!is_blank(allocation->view + at, length))
            memcpy(pages + at, allocation->view + at, length);
    }
    sim_require(attach(segment, allocation->view) ? 0 : -1, "shmat");
    sim_require(shmdt(pages), "shmdt");
    allocation->segment = segment;
}

bool sim_memory_export(const void *address, struct sim_export *export)
{
    sim_lock(&mutex);
    struct allocation *allocation = *link_to(address, SIM_ALLOCATED);
    bool found = allocation && allocation->owner != SIM_PINNED;
    if (found && allocation->segment == NO_SEGMENT)
        share(allocation);
    if (found)
        *export = (struct sim_export){allocation->segment, allocation->bytes};
    sim_unlock(&mutex);
    return found;
}

void *sim_memory_import(int device, struct sim_export export)
{
    struct shmid_ds status;
    if (shmctl(export.segment, IPC_STAT, &status) != 0 || status.shm_segsz != export.bytes)
        return NULL;
    struct allocation *allocation = make(SIM_IMPORTED, device, export.bytes);
    if (!allocation)
        return NULL;
    if (!attach(export.segment, allocation->view)) {
        discard(allocation);
        return NULL;
    }
    void *address = allocation->address;
    sim_lock(&mutex);
    enrol(allocation);
    sim_unlock(&mutex);
    return address;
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
        // No gap follows the caller's own memory, so its end may be another's start.
        if (offset < each->bytes + (each->origin != SIM_REGISTERED)) {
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
