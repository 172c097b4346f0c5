#include "doctor/probe/probe.h"

#include "base/descriptors.h"
#include "base/hash.h"
#include "base/sysfile.h"

#include <dirent.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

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

// A vendor also makes bridges, switches and audio functions, which do not count.
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };

static uint64_t attribute(const char *device, const char *name)
{
    char path[PATH_MAX];
    PUT(path, "%s/%s/%s", PCI_DEVICES, device, name);
    uint64_t value;
    return sysfile_number(path, "", &value) ? value : 0;
}

int pci_accelerator_count(unsigned vendor,
                          bool (*is_accelerator)(uint64_t device, uint64_t pci_class))
{
    DIR *folder = opendir(PCI_DEVICES);
    if (!folder)
        return 0;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (attribute(entry->d_name, "vendor") != vendor)
            continue;
        uint64_t pci_class = attribute(entry->d_name, "class");
        count += is_accelerator
                     ? is_accelerator(attribute(entry->d_name, "device"), pci_class)
                     : pci_class >> 16 == CLASS_DISPLAY || pci_class >> 16 == CLASS_ACCELERATOR;
    }
    (void)closedir(folder);
    return count;
}
