#include "doctor/settings.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum { ENTRY_BYTES = 64 };

// Takes the next entry off a list with commas.
static bool next_entry(const char **list, char entry[ENTRY_BYTES])
{
    *list += strspn(*list, ",");
    int length = (int)strcspn(*list, ",");
    text_put(entry, ENTRY_BYTES, "%.*s", length, *list);
    *list += length;
    return length > 0;
}

bool name_list_selects(const char *list, const char *name, int port)
{
    bool excludes = *list == '^';
    list += excludes;
    bool is_exact = *list == '=';
    list += is_exact;
    bool is_listed = *list == '\0';
    for (char entry[ENTRY_BYTES]; !is_listed && next_entry(&list, entry);) {
        size_t length = strcspn(entry, ":");
        long wanted = entry[length] ? strtol(entry + length + 1, NULL, 10) : 0;
        is_listed = strncmp(name, entry, length) == 0 && (!is_exact || name[length] == '\0') &&
                    (port == 0 || wanted <= 0 || wanted == port);
    }
    return is_listed != excludes;
}

bool interfaces_choose(struct interface *all, int count, const char *list, const char *family)
{
    bool has_any = false;
    for (int i = 0; i < count; i++) {
        // An interface is listed by its IPv4 address if it has one, and may have IPv6 too.
        bool is_unfit = all[i].is_ipv6 && family && strcmp(family, "AF_INET") == 0;
        all[i].is_for_library =
            all[i].is_running && !is_unfit && name_list_selects(list, all[i].name, 0);
        has_any |= all[i].is_for_library;
    }
    return has_any;
}

// An entry is a name, or a subnet such as 10.0.0.0/8.
static bool is_mpi_entry(char *entry, const struct interface *interface)
{
    char *slash = strchr(entry, '/');
    if (!slash)
        return strcmp(entry, interface->name) == 0;
    *slash = '\0';
    long bits = strtol(slash + 1, NULL, 10);
    struct in_addr subnet, address;
    return bits >= 0 && bits <= 32 && inet_pton(AF_INET, entry, &subnet) == 1 &&
           inet_pton(AF_INET, interface->address, &address) == 1 &&
           (uint64_t)ntohl(subnet.s_addr ^ address.s_addr) >> (32 - bits) == 0;
}

static bool is_in_mpi_list(const char *list, const struct interface *interface)
{
    for (char entry[ENTRY_BYTES]; next_entry(&list, entry);)
        if (is_mpi_entry(entry, interface))
            return true;
    return false;
}

void interfaces_choose_for_mpi(struct interface *all, int count, const char *include,
                               const char *exclude)
{
    // A user's exclusions replace the default, which is what keeps MPI off loopback.
    for (int i = 0; i < count; i++)
        all[i].is_for_mpi = !all[i].is_ipv6 &&
                            (include ? is_in_mpi_list(include, &all[i])
                                     : !is_in_mpi_list(exclude ? exclude : "127.0.0.1/8", &all[i]));
}

bool interface_is_local_bridge(const struct interface *interface)
{
    return name_list_selects("docker,virbr,podman,lxcbr", interface->name, 0);
}
