#include "doctor/probe/host.h"

#include "base/descriptors.h"
#include "base/hash.h"
#include "base/sysfile.h"

#include <limits.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { CPU_LIST_BYTES = 1024 };

static void probe_shm(struct machine *machine)
{
    struct statvfs shm;
    if (access("/dev/shm", W_OK) != 0) {
        machine->shm = SHM_UNUSABLE;
    } else if (statvfs("/dev/shm", &shm) == 0) {
        // A tmpfs without a limit reports no blocks.
        machine->shm = SHM_USABLE;
        machine->shm_bytes = shm.f_blocks ? (uint64_t)shm.f_blocks * shm.f_frsize : UINT64_MAX;
        machine->shm_free_bytes = shm.f_blocks ? (uint64_t)shm.f_bavail * shm.f_frsize : UINT64_MAX;
    }
}

// The kernel waives the limit for this capability, unless it is only that of a user namespace.
static bool may_lock_any_memory(void)
{
    char capabilities[NAME_BYTES], users[64];
    return sysfile_line("/proc/self/status", "CapEff:", capabilities, sizeof capabilities) &&
           (strtoull(capabilities, NULL, 16) >> CAP_IPC_LOCK & 1) &&
           (!sysfile_line("/proc/self/uid_map", "", users, sizeof users) ||
            strstr(users, "4294967295"));
}

static void probe_memlock(struct machine *machine)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
        return;
    bool is_free = limit.rlim_cur == RLIM_INFINITY || may_lock_any_memory();
    machine->memlock = is_free ? LIMIT_NONE : LIMIT_FINITE;
    machine->memlock_bytes = limit.rlim_cur;
}

void probe_host(struct machine *machine)
{
    struct stat network;
    if (sysfile_line("/proc/sys/kernel/random/boot_id", "", machine->boot_id,
                     sizeof machine->boot_id) &&
        stat("/proc/self/ns/net", &network) == 0)
        machine->network_stack = hash_string(network.st_ino, machine->boot_id) | 1;
    char model[SENTENCE_BYTES];
    if (sysfile_line("/proc/cpuinfo", "model name", model, sizeof model))
        PUT(machine->cpu_model, "%s", model + strspn(model, " \t:"));
    probe_shm(machine);
    probe_memlock(machine);
    machine->file_limit = descriptors_limit();
    machine->open_files = descriptors_open();
}

// The kernel grants what the cgroup permits, so a thread of no consequence asks for everything.
static void *count_permitted_cpus(void *count)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    if (sched_setaffinity(0, sizeof all, &all) == 0 && sched_getaffinity(0, sizeof all, &all) == 0)
        *(int *)count = CPU_COUNT(&all);
    return NULL;
}

// How many of the CPUs in a list such as "0-3,8" are in the mask.
static int overlap(const char *list, const cpu_set_t *mask)
{
    int count = 0;
    for (char *end; *list; list = end + (*end == ',')) {
        long first = strtol(list, &end, 10), last = first;
        if (end == list)
            break;
        if (*end == '-')
            last = strtol(end + 1, &end, 10);
        for (long cpu = first; cpu >= 0 && cpu <= last && cpu < CPU_SETSIZE; cpu++)
            count += CPU_ISSET(cpu, mask) != 0;
    }
    return count;
}

static bool is_one_core(const cpu_set_t *mask, int first_cpu)
{
    char path[PATH_MAX], siblings[CPU_LIST_BYTES];
    PUT(path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", first_cpu);
    return CPU_COUNT(mask) == 1 || (sysfile_line(path, "", siblings, sizeof siblings) &&
                                    overlap(siblings, mask) == CPU_COUNT(mask));
}

static void probe_distance(const char *bus_id, const cpu_set_t *mask, struct affinity *affinity)
{
    char path[PATH_MAX], near[CPU_LIST_BYTES];
    uint64_t node;
    PUT(path, "/sys/bus/pci/devices/%s/numa_node", bus_id);
    if (!*bus_id || !sysfile_number(path, "", &node) || node > INT_MAX) // -1 where there is none
        return;
    affinity->device_numa_node = (int)node;
    PUT(path, "/sys/devices/system/node/node%d/cpulist", affinity->device_numa_node);
    if (!sysfile_line(path, "", near, sizeof near) || !near[0])
        return;
    affinity->is_far = overlap(near, mask) == 0;
    PUT(affinity->near, "%s", near);
}

void probe_affinity(const char *bus_id, struct affinity *affinity)
{
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0)
        return;
    int cpus[CPU_SETSIZE] = {0};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask))
            cpus[affinity->cpus++] = cpu;
    struct text list = {0};
    text_add_ranges(&list, cpus, affinity->cpus);
    PUT(affinity->list, "%s", text_chars(&list));
    affinity->mask_hash = hash_string(0, text_chars(&list));
    text_free(&list);

    affinity->online_cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
    affinity->is_one_core = is_one_core(&mask, cpus[0]);
    probe_distance(bus_id, &mask, affinity);
    pthread_t thread;
    if (pthread_create(&thread, NULL, count_permitted_cpus, &affinity->permitted_cpus) == 0 &&
        pthread_join(thread, NULL) != 0)
        abort();
}
