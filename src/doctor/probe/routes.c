// The kernel's routes. /proc shows only the main table, and RoCE often has one for each port.
#include "doctor/probe/probe.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>
#include <unistd.h>

enum { NO_ROUTE = 33, REPLY_BYTES = 32768 };

// The prefix length of what the route reaches through the interface; 0 if it has a gateway.
static int reach_of(const struct nlmsghdr *message, unsigned interface)
{
    const struct rtmsg *route = NLMSG_DATA(message);
    bool is_ours = false, has_gateway = false;
    int left = (int)RTM_PAYLOAD(message);
    for (const struct rtattr *part = RTM_RTA(route); RTA_OK(part, left);
         part = RTA_NEXT(part, left)) {
        bool has_many_hops = part->rta_type == RTA_MULTIPATH; // any of which may be ours
        is_ours |= has_many_hops ||
                   (part->rta_type == RTA_OIF && *(const unsigned *)RTA_DATA(part) == interface);
        has_gateway |= has_many_hops || part->rta_type == RTA_GATEWAY || part->rta_type == RTA_VIA;
    }
    return !is_ours || route->rtm_type != RTN_UNICAST ? NO_ROUTE
           : has_gateway                              ? 0
                                                      : route->rtm_dst_len;
}

static int widest_reach(int kernel, unsigned interface)
{
    int bits = NO_ROUTE;
    for (;;) {
        _Alignas(struct nlmsghdr) char reply[REPLY_BYTES];
        ssize_t left = recv(kernel, reply, sizeof reply, 0);
        if (left <= 0)
            return 0;
        for (const struct nlmsghdr *message = (const void *)reply; NLMSG_OK(message, left);
             message = NLMSG_NEXT(message, left)) {
            if (message->nlmsg_type != RTM_NEWROUTE)
                return message->nlmsg_type == NLMSG_DONE && bits != NO_ROUTE ? bits : 0;
            int reach = reach_of(message, interface);
            bits = reach < bits ? reach : bits;
        }
    }
}

int probe_subnet_bits(const char *interface)
{
    const struct {
        struct nlmsghdr header;
        struct rtmsg route;
    } request = {{sizeof request, RTM_GETROUTE, NLM_F_REQUEST | NLM_F_DUMP}, {AF_INET}};
    int kernel = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (kernel < 0)
        return 0;
    int bits = send(kernel, &request, sizeof request, 0) == sizeof request
                   ? widest_reach(kernel, if_nametoindex(interface))
                   : 0;
    (void)close(kernel); // only read
    return bits;
}
