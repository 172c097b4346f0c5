#include "doctor/probe/probe.h"

#include "base/sysfile.h"
#include "job/mpi_library.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool is_loopback(const char *address)
{
    struct in_addr parsed;
    return inet_pton(AF_INET, address, &parsed) == 1 &&
           ntohl(parsed.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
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
    interface->is_loopback = is_loopback(interface->address);
    interface->is_link_local = name_list_selects("169.254.,fe80", interface->address, 0);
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
static bool mpi_may_use_tcp(const struct settings *settings, bool has_rdma)
{
    char mpi[96];
    mpi_library_name(mpi, sizeof mpi);
    const char *btl = settings_get(settings, "OMPI_MCA_btl");
    const char *pml = settings_get(settings, "OMPI_MCA_pml");
    return open_mpi_major(mpi) && (!btl || name_list_selects(btl, "tcp", 0)) &&
           (!pml || name_list_selects(pml, "ob1", 0)) &&
           (!has_rdma || (pml && !name_list_selects(pml, "ucx", 0)));
}

bool probe_shuns_rdma(const struct settings *settings, const struct machine *machine)
{
    const struct library *library = settings->library;
    return library == &plain_mpi
               ? mpi_may_use_tcp(settings, true)
               : library->is_kept_off_rdma && library->is_kept_off_rdma(&machine->variables);
}

static void choose_interfaces(const struct settings *settings, struct interface *all, int count,
                              struct machine *machine)
{
    const struct library *library = settings->library;
    machine->knows_library_interface =
        library->choose_interfaces && library->choose_interfaces(settings, all, count);
    if (mpi_may_use_tcp(settings, ports_up(machine) > 0))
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

static void read_firmware(struct nic *nic)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_data = (char *)&driver};
    PUT(request.ifr_name, "%s", nic->name);
    int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (handle < 0)
        return;
    if (ioctl(handle, SIOCETHTOOL, &request) == 0 && strcmp(driver.fw_version, "N/A") != 0)
        PUT(nic->firmware, "%s", driver.fw_version);
    text_make_printable(nic->firmware);
    (void)close(handle); // never connected
}

static void choose_ip_nic(const struct library *library, struct machine *machine)
{
    for (int i = 0; i < machine->interface_count && !machine->ip_nic.is_present; i++) {
        const struct interface *interface = &machine->interfaces[i];
        if (!interface_carries_data(library, machine, interface))
            continue;
        machine->ip_nic = (struct nic){true, .gbit_s = interface->mbit_s / 1e3};
        PUT(machine->ip_nic.name, "%s", interface->name);
        read_firmware(&machine->ip_nic);
    }
}

// By /etc/hosts alone, where such lines are: the resolver might wait for a name server.
static void resolve_to_loopback(const char *host, char *address, size_t size)
{
    static const char SPACE[] = " \t\r\n";
    if (is_loopback(host))
        text_put(address, size, "%s", host);
    FILE *file = fopen("/etc/hosts", "re");
    if (!file)
        return;
    char *line = NULL, *rest = NULL;
    size_t capacity = 0;
    for (bool is_found = false; !is_found && getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "#")] = '\0';
        const char *first = strtok_r(line, SPACE, &rest), *name;
        while (first && !strchr(first, ':') && (name = strtok_r(NULL, SPACE, &rest)))
            is_found |= strcasecmp(name, host) == 0;
        if (is_found && is_loopback(first))
            text_put(address, size, "%s", first);
    }
    free(line);
    (void)fclose(file); // only read
}

// Open MPI and the GPU libraries go by interfaces, and resolve no name of their own accord.
static void resolve_names(const struct settings *settings, struct machine *machine)
{
    char host[HOST_BYTES], mpi[96];
    mpi_library_name(mpi, sizeof mpi);
    sysfile_host_name(host, sizeof host);
    if (name_list_selects("MPICH", mpi, 0))
        resolve_to_loopback(host, machine->host_loopback, sizeof machine->host_loopback);
    const char *root = settings_get_own(settings, "COMM_ID");
    if (root) {
        PUT(host, "%.*s", (int)strcspn(root, ":"), root);
        resolve_to_loopback(host, machine->root_loopback, sizeof machine->root_loopback);
    }
}

void probe_network(const struct settings *settings, const char *ignored, struct machine *machine)
{
    probe_ports(settings, ignored, machine);
    resolve_names(settings, machine);
    struct ifaddrs *entries;
    if (getifaddrs(&entries) != 0)
        return;
    int count = 0;
    struct interface *all = list_interfaces(entries, &count);
    freeifaddrs(entries);
    choose_interfaces(settings, all, count, machine);
    keep_interfaces(all, count, machine);
    choose_ip_nic(settings->library, machine);
    free(all);
}
