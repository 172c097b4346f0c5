// RDMA ports: their state, their RoCE addresses, and the error counters of all ports.
#include "doctor/probe/probe.h"

#include "base/clock.h"
#include "base/sysfile.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char RDMA_DEVICES[] = "/sys/class/infiniband";
enum { PORT_INIT = 2, PORT_ACTIVE = 4, MOST_PORTS_OF_A_DEVICE = 64, MOST_GIDS = 256 };

// Of an RDMA port if the name has a colon, and else of an interface.
static bool port_attribute(const char *port, const char *name, char *value, size_t size)
{
    char path[PATH_MAX];
    int length = (int)strcspn(port, ":");
    if (port[length])
        PUT(path, "%s/%.*s/ports/%s/%s", RDMA_DEVICES, length, port, port + length + 1, name);
    else
        PUT(path, "/sys/class/net/%s/%s", port, name);
    return sysfile_line(path, "", value, size);
}

// From lines such as "4: ACTIVE" and "400 Gb/sec (4X NDR)".
static bool read_port(struct port *port)
{
    char value[64];
    if (!port_attribute(port->name, "state", value, sizeof value))
        return false;
    long state = strtol(value, NULL, 10);
    port->is_active = state >= PORT_ACTIVE;
    port->awaits_manager = state >= PORT_INIT && !port->is_active;
    if (port_attribute(port->name, "rate", value, sizeof value))
        port->gbit_s = strtof(value, NULL);
    return state > 0;
}

static bool gid_attribute(const struct port *port, const char *folder, int index, char *value,
                          size_t size)
{
    char name[NAME_BYTES];
    PUT(name, "%s/%d", folder, index);
    return port_attribute(port->name, name, value, size);
}

static bool gid_interface(const struct port *port, char *name, size_t size)
{
    return port->gid.kind > GID_EMPTY &&
           gid_attribute(port, "gid_attrs/ndevs", port->gid.index, name, size);
}

// False past the end of the table.
static bool read_gid(const struct port *port, int index, struct gid *gid)
{
    char value[64];
    struct in6_addr address;
    *gid = (struct gid){.kind = GID_EMPTY, .index = (int16_t)index};
    if (!gid_attribute(port, "gids", index, value, sizeof value) ||
        inet_pton(AF_INET6, value, &address) != 1)
        return false;
    bool is_link_local = IN6_IS_ADDR_LINKLOCAL(&address), is_ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
    if (!address.s6_addr32[2] && !address.s6_addr32[3] && (is_link_local || !address.s6_addr32[0]))
        return true;
    gid->ipv4 = is_ipv4 ? ntohl(address.s6_addr32[3]) : 0;
    if (!gid_attribute(port, "gid_attrs/types", index, value, sizeof value))
        gid->kind = GID_UNKNOWN;
    else if (strstr(value, "v2"))
        gid->kind = is_ipv4 ? GID_V2_IPV4 : is_link_local ? GID_V2_LINK_LOCAL : GID_V2_IPV6;
    else
        gid->kind = is_ipv4 ? GID_V1_IPV4 : is_link_local ? GID_V1_LINK_LOCAL : GID_V1_IPV6;
    return true;
}

// Unless they are told otherwise, the libraries take an IPv4 RoCE v2 entry, or else the first.
static void choose_gid(const struct settings *settings, struct port *port)
{
    char value[64];
    struct gid gid;
    if (!port_attribute(port->name, "link_layer", value, sizeof value) ||
        strcmp(value, "Ethernet") != 0 || !read_gid(port, 0, &gid))
        return;
    int best = NONE;
    for (int i = 0; best == NONE && i < MOST_GIDS && read_gid(port, i, &gid); i++)
        best = gid.kind == GID_V2_IPV4 ? i : NONE;
    const char *setting = settings_get_own(settings, "IB_GID_INDEX");
    char *end = NULL;
    long asked = setting ? strtol(setting, &end, 0) : NONE;
    bool is_asked = end != setting && asked >= 0 && asked <= INT16_MAX;
    if (!is_asked && (settings_get_own(settings, "IB_ADDR_FAMILY") ||
                      settings_get_own(settings, "IB_ADDR_RANGE")))
        return;
    (void)read_gid(port, is_asked ? (int)asked : best == NONE ? 0 : best, &gid); // else empty
    if (!is_asked && gid.kind == GID_EMPTY)
        return;
    port->gid = gid;
    port->gid.best_index = (int16_t)best;
    if (gid.ipv4 && gid_interface(port, value, sizeof value))
        port->gid.subnet_bits = (uint8_t)probe_subnet_bits(value);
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

void probe_port_bus_id(const char *port, char bus_id[NAME_BYTES])
{
    char path[PATH_MAX], target[PATH_MAX];
    PUT(path, "%s/%.*s/device", RDMA_DEVICES, (int)strcspn(port, ":"), port);
    text_put(bus_id, NAME_BYTES, "%s", realpath(path, target) ? basename(target) : "");
}

struct nic probe_port_nic(const struct port *port)
{
    struct nic nic = {true, .gbit_s = port->gbit_s};
    PUT(nic.name, "%s", port->name);
    char path[PATH_MAX];
    PUT(path, "%s/%.*s/fw_ver", RDMA_DEVICES, (int)strcspn(port->name, ":"), port->name);
    if (sysfile_line(path, "", nic.firmware, sizeof nic.firmware))
        text_make_printable(nic.firmware);
    return nic;
}

struct device_ports probe_device_ports(const char *prefix, const char *bus_id)
{
    struct device_ports ports = {0};
    DIR *folder = opendir(RDMA_DEVICES);
    if (!folder)
        return ports;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char at[NAME_BYTES];
        probe_port_bus_id(entry->d_name, at);
        if (!name_list_selects(prefix, entry->d_name, 0) || !*at || strcasecmp(at, bus_id) != 0)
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

void probe_ports(const struct settings *settings, const char *ignored, struct machine *machine)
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
    for (int i = 0; i < machine->port_count; i++)
        if (port_is_usable(&machine->ports[i]))
            choose_gid(settings, &machine->ports[i]);
    machine->knows_ports = true;
    machine->lacks_verbs_files = access("/dev/infiniband", F_OK) != 0;
}

// A counter may also read "N/A (no PMA)". Soft-RoCE has only the folder hw_counters.
static void read_counters(struct port_reading *reading)
{
    for (int i = 0; i < PORT_COUNTERS; i++) {
        char value[64], *end = value, drivers_file[PATH_MAX];
        PUT(drivers_file, "hw_%s", port_counters[i].file);
        bool is_there = port_attribute(reading->port, port_counters[i].file, value, sizeof value) ||
                        port_attribute(reading->port, drivers_file, value, sizeof value);
        int64_t count = is_there ? strtoll(value, &end, 10) : NONE;
        reading->values[i] = end == value || count < 0 ? NONE : count;
    }
}

static void watch_port(struct port_watch *watch, const char *name, unsigned uses)
{
    int at = 0;
    while (at < watch->count && strcmp(watch->readings[at].port, name) != 0)
        at++;
    if (at == watch->count) {
        struct port_reading *reading = APPEND(watch->readings, watch->count);
        PUT(reading->port, "%s", name);
        read_counters(reading);
    }
    watch->readings[at].uses |= uses;
}

struct port_watch probe_watch_ports(const struct library *library, const struct machine *machine)
{
    struct port_watch watch = {.started = clock_now()};
    for (int i = 0; i < machine->port_count; i++) {
        const struct port *port = &machine->ports[i];
        char interface[PORT_NAME_BYTES];
        if (port_is_usable(port))
            watch_port(&watch, port->name, port->is_nearest ? USED_FOR_RDMA : 0);
        if (port->is_nearest && gid_interface(port, interface, sizeof interface))
            watch_port(&watch, interface, USED_FOR_RDMA);
    }
    for (int i = 0; i < machine->interface_count; i++) {
        const struct interface *interface = &machine->interfaces[i];
        char name[sizeof interface->name]; // without the label of an alias, as in "eth0:1"
        PUT(name, "%.*s", (int)strcspn(interface->name, ":"), interface->name);
        if (interface_carries_data(library, machine, interface))
            watch_port(&watch, name, USED_FOR_TCP);
    }
    return watch;
}

void probe_ports_again(const struct port_watch *watch, struct facts *facts)
{
    for (int i = 0; i < facts->machine.port_count; i++) {
        struct port now = facts->machine.ports[i];
        if (now.is_active && read_port(&now) && !now.is_active)
            facts->dropped_ports |= UINT32_C(1) << i;
    }
    facts->port_errors = (struct port_errors){.seconds = clock_now() - watch->started};
    for (int i = 0; i < watch->count; i++) {
        struct port_reading now = watch->readings[i];
        read_counters(&now);
        port_errors_compare(&facts->port_errors, &watch->readings[i], &now);
    }
}
