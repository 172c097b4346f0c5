#include "backend/pci.h"

#include "base/sysfile.h"
#include "base/text.h"

#include <dirent.h>
#include <limits.h>

// A vendor also makes bridges, switches and audio functions, which do not count.
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };

static const char DEVICES[] = "/sys/bus/pci/devices";

static uint64_t attribute(const char *device, const char *name)
{
    char path[PATH_MAX];
    PUT(path, "%s/%s/%s", DEVICES, device, name);
    uint64_t value;
    return sysfile_number(path, "", &value) ? value : 0;
}

int pci_accelerator_count(unsigned vendor)
{
    DIR *folder = opendir(DEVICES);
    if (!folder)
        return 0;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (attribute(entry->d_name, "vendor") != vendor)
            continue;
        uint64_t kind = attribute(entry->d_name, "class") >> 16;
        count += kind == CLASS_DISPLAY || kind == CLASS_ACCELERATOR;
    }
    (void)closedir(folder);
    return count;
}
