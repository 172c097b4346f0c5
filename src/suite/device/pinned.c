// Pages are placed near the CPU that first touches them. An unbound rank may be on any socket at
// that moment, and a healthy device would then seem slow by chance.
#include "suite/device/device.h"

#include "base/sysfile.h"

#include <errno.h>
#include <hwloc.h>
#include <sched.h>

// False if the kernel does not say.
static bool read_near_cpus(const char *bus_id, cpu_set_t *near)
{
    char path[128], list[4096];
    PUT(path, "/sys/bus/pci/devices/%s/local_cpulist", bus_id);
    hwloc_bitmap_t cpus = alloc_checked(hwloc_bitmap_alloc());
    CPU_ZERO(near);
    if (sysfile_line(path, "", list, sizeof list) && hwloc_bitmap_list_sscanf(cpus, list) == 0)
        for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (hwloc_bitmap_isset(cpus, cpu))
                CPU_SET(cpu, near);
    hwloc_bitmap_free(cpus);
    return CPU_COUNT(near) > 0;
}

void *device_pin(struct device_run *run, uint64_t bytes)
{
    cpu_set_t allowed, near;
    bool has_moved = false;
    if (read_near_cpus(run->device.bus_id, &near) &&
        sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        CPU_AND(&near, &near, &allowed);
        run->report.is_bound_far = CPU_COUNT(&near) == 0 && run->work->legs > 1;
        has_moved = CPU_COUNT(&near) > 0 && sched_setaffinity(0, sizeof near, &near) == 0;
    }
    void *buffer = NULL;
    bool ok = run->memory->ops->allocate_pinned(run->memory, bytes, &buffer);
    if (has_moved && sched_setaffinity(0, sizeof allowed, &allowed) != 0)
        ok = error_set(run->memory->error, ERROR_LIBRARY, "sched_setaffinity: %s", strerror(errno));
    session_require(run->session, ok);
    return buffer;
}
