#include "doctor/probe/probe.h"

#include "base/sysfile.h"
#include "job/mpi_library.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

static const char RDMA_DEVICES[] = "/sys/class/infiniband";
enum { PORT_ACTIVE = 4, MOST_PORTS_OF_A_DEVICE = 64 };

static bool port_attribute(const struct port *port, const char *name, char *value, size_t size)
{
    char path[PATH_MAX];
    int length = (int)strcspn(port->name, ":");
    PUT(path, "%s/%.*s/ports/%s/%s", RDMA_DEVICES, length, port->name,
        port->name[length] ? port->name + length + 1 : "", name);
    return sysfile_line(path, "", value, size);
}

// From lines such as "4: ACTIVE" and "400 Gb/sec (4X NDR)".
static bool read_port(struct port *port)
{
    char value[64];
    if (!port_attribute(port, "state", value, sizeof value))
        return false;
    long state = strtol(value, NULL, 10);
    port->is_active = state >= PORT_ACTIVE;
    if (port_attribute(port, "rate", value, sizeof value))
        port->gbit_s = strtof(value, NULL);
    if (port_attribute(port, "counters/link_downed", value, sizeof value))
        port->drops = (uint32_t)strtoul(value, NULL, 10);
    return state > 0;
}

static void add_ports_of(const char *device, const char *wanted, bool are_wanted,
                         struct machine *machine)
{
    // Numbered from 1, and from 0 on a switch.
    for (int number = 1; number <= MOST_PORTS_OF_A_DEVICE && machine->port_count < MOST_PORTS;
         number++) {
        struct port port = {.is_wanted = name_list_selects(wanted, device, number)};
        PUT(port.name, "%s:%d", device, number);
        if (!read_port(&port))
            return;
        if (port.is_wanted == are_wanted)
            machine->ports[machine->port_count++] = port;
    }
}

static bool is_at(const char *device, const char *bus_id)
{
    char path[PATH_MAX], target[PATH_MAX];
    PUT(path, "%s/%s/device", RDMA_DEVICES, device);
    return realpath(path, target) && strcasecmp(strrchr(target, '/') + 1, bus_id) == 0;
}

struct device_ports probe_device_ports(const char *prefix, const char *bus_id)
{
    struct device_ports ports = {0};
    DIR *folder = opendir(RDMA_DEVICES);
    if (!folder)
        return ports;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!name_list_selects(prefix, entry->d_name, 0) || !is_at(entry->d_name, bus_id))
            continue;
        for (int number = 1; number <= MOST_PORTS_OF_A_DEVICE; number++) {
            struct port port = {0};
            PUT(port.name, "%s:%d", entry->d_name, number);
            ports.count += read_port(&port);
            ports.active += port.is_active;
        }
    }
    (void)closedir(folder);
    return ports;
}

// An empty list selects all. UCX takes whole names.
static void list_wanted_ports(const struct settings *settings, struct text *list)
{
    const char *own = settings->library->port_variable;
    const char *names = settings_get(settings, own ? own : "UCX_NET_DEVICES");
    if (!names || strcmp(names, "all") == 0)
        return;
    bool excludes = *names == '^';
    text_add(list, "%s%s%s", excludes ? "^" : "", own ? "" : "=", names + excludes);
}

static void probe_ports(const struct settings *settings, const char *ignored,
                        struct machine *machine)
{
    struct dirent **entries;
    int count = scandir(RDMA_DEVICES, &entries, NULL, versionsort);
    if (count < 0) {
        // Without /sys at all, nothing is known.
        machine->knows_ports = errno == ENOENT && access("/sys/class", F_OK) == 0;
        return;
    }
    struct text wanted = {0};
    list_wanted_ports(settings, &wanted);
    // The wanted ones first: with virtual functions there can be more than fit.
    for (int are_wanted = 1; are_wanted >= 0; are_wanted--)
        for (int i = 0; i < count; i++)
            if (!name_list_selects(ignored, entries[i]->d_name, 0))
                add_ports_of(entries[i]->d_name, text_chars(&wanted), are_wanted, machine);
    text_free(&wanted);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    machine->knows_ports = true;
    machine->lacks_verbs_files = access("/dev/infiniband", F_OK) != 0;
}

uint32_t probe_dropped_ports(const struct machine *machine)
{
    uint32_t dropped = 0;
    for (int i = 0; i < machine->port_count; i++) {
        const struct port *before = &machine->ports[i];
        struct port now = *before;
        if (before->is_active && read_port(&now) && (!now.is_active || now.drops > before->drops))
            dropped |= UINT32_C(1) << i;
    }
    return dropped;
}

static bool describe_interface(const struct ifaddrs *entry, struct interface *interface)
{
    int family = entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    if ((family != AF_INET && family != AF_INET6) || !(entry->ifa_flags & IFF_UP))
        return false;
    *interface = (struct interface){.is_ipv6 = family == AF_INET6,
                                    .is_running = entry->ifa_flags & IFF_RUNNING};
    PUT(interface->name, "%s", entry->ifa_name);
    const void *address = entry->ifa_addr;
    address = family == AF_INET ? (const void *)&((const struct sockaddr_in *)address)->sin_addr
                                : (const void *)&((const struct sockaddr_in6 *)address)->sin6_addr;
    if (!inet_ntop(family, address, interface->address, sizeof interface->address))
        return false;
    // By its address: a host that routes for itself keeps a reachable one on the loopback too.
    interface->is_loopback = strncmp(interface->address, "127.", strlen("127.")) == 0;
    return strcmp(interface->address, "::1") != 0;
}

// In the kernel's order, which is the libraries' too.
static struct interface *list_interfaces(const struct ifaddrs *entries, int *count)
{
    struct interface *all = NULL;
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        struct interface interface;
        bool is_new = describe_interface(entry, &interface);
        for (int i = 0; is_new && i < *count; i++)
            is_new = strcmp(all[i].name, interface.name) != 0;
        if (is_new)
            *APPEND(all, *count) = interface;
    }
    return all;
}

// Where there is RDMA, Open MPI leaves TCP to UCX unless it is told otherwise.
static bool mpi_may_use_tcp(const struct settings *settings, const struct machine *machine)
{
    char mpi[96];
    mpi_library_name(mpi, sizeof mpi);
    const char *btl = settings_get(settings, "OMPI_MCA_btl");
    const char *pml = settings_get(settings, "OMPI_MCA_pml");
    bool has_rdma = false;
    for (int i = 0; i < machine->port_count; i++)
        has_rdma |= machine->ports[i].is_active;
    return open_mpi_major(mpi) && (!btl || name_list_selects(btl, "tcp", 0)) &&
           (!pml || name_list_selects(pml, "ob1", 0)) &&
           (!has_rdma || (pml && !name_list_selects(pml, "ucx", 0)));
}

static void choose_interfaces(const struct settings *settings, struct interface *all, int count,
                              struct machine *machine)
{
    const struct library *library = settings->library;
    machine->knows_library_interface =
        library->choose_interfaces && library->choose_interfaces(settings, all, count);
    if (mpi_may_use_tcp(settings, machine))
        interfaces_choose_for_mpi(all, count, settings_get(settings, "OMPI_MCA_btl_tcp_if_include"),
                                  settings_get(settings, "OMPI_MCA_btl_tcp_if_exclude"));
}

// A node may have hundreds. Those that matter are kept: the library's first choice, then the rest
// with an IPv4 address that are in use, then the others.
static int importance(const struct interface *interface, bool is_first_choice)
{
    return is_first_choice                                      ? 0
           : interface->is_ipv6                                 ? 3
           : interface->is_for_library || interface->is_for_mpi ? 1
                                                                : 2;
}

static void keep_interfaces(const struct interface *all, int count, struct machine *machine)
{
    int first_choice = 0;
    while (first_choice < count && !all[first_choice].is_for_library)
        first_choice++;
    for (int round = 0; round <= 3; round++) {
        for (int i = 0; i < count && machine->interface_count < MOST_INTERFACES; i++) {
            if (importance(&all[i], i == first_choice) != round)
                continue;
            struct interface *kept = &machine->interfaces[machine->interface_count++];
            *kept = all[i];
            char path[PATH_MAX];
            PUT(path, "/sys/class/net/%s/speed", kept->name);
            uint64_t speed;
            if (sysfile_number(path, "", &speed) && speed <= INT_MAX)
                kept->mbit_s = (int)speed;
        }
    }
}

void probe_network(const struct settings *settings, const char *ignored, struct machine *machine)
{
    probe_ports(settings, ignored, machine);
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return;
    int count = 0;
    struct interface *all = list_interfaces(entries, &count);
    freeifaddrs(entries);
    choose_interfaces(settings, all, count, machine);
    keep_interfaces(all, count, machine);
    free(all);
}
