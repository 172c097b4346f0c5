#include "job/lifelines.h"

#include "base/clock.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

// The first two go to a neighbour, and the others to the whole tree.
enum message_kind { MESSAGE_HELLO, MESSAGE_GOODBYE, MESSAGE_LOST, MESSAGE_REPORTING };

struct message {
    enum message_kind kind;
    enum exit_code exit_code;
    uint64_t secret; // of the parent, so that no stranger is taken for a rank
    struct loss who;
};

static bool send_message(const struct lifeline *line, struct message message)
{
    message.secret = line->secret;
    return send(line->socket, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL) ==
           sizeof message;
}

static void spread(const struct lifelines *lifelines, struct message message,
                   const struct lifeline *from)
{
    for (int i = 0, count = atomic_load(&lifelines->count); i < count; i++)
        if (&lifelines->all[i] != from)
            (void)send_message(&lifelines->all[i], message); // that neighbour may be gone
}

// The size of a message, 0 if the peer has closed, or else negative.
static ssize_t receive_message(const struct lifeline *line, struct message *message)
{
    ssize_t size = recv(line->socket, message, sizeof *message, MSG_WAITALL);
    if (size != 0 && (size != sizeof *message || message->secret != line->secret))
        return -1;
    return size;
}

static void hang_up(const struct lifeline *line)
{
    (void)send_message(line, (struct message){MESSAGE_GOODBYE}); // the peer may have left first
    (void)close(line->socket);
}

// No call on it waits for long. Accepted sockets inherit that.
static int open_socket(int flags)
{
    const struct timeval limit = {.tv_sec = 1};
    int made = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), on = 1;
    if (made < 0 || (setsockopt(made, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
                     setsockopt(made, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0 &&
                     setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0))
        return made;
    (void)close(made);
    return -1;
}

static void list_own_ips(in_addr_t ips[MOST_ADDRESSES])
{
    struct ifaddrs *list;
    if (getifaddrs(&list) != 0)
        return;
    int count = 0;
    for (const struct ifaddrs *at = list; at && count < MOST_ADDRESSES; at = at->ifa_next)
        if (at->ifa_addr && at->ifa_addr->sa_family == AF_INET &&
            (at->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING)
            ips[count++] = ntohl(((const struct sockaddr_in *)at->ifa_addr)->sin_addr.s_addr);
    freeifaddrs(list);
}

// The one that shares the longest prefix with one of this node's, or 0. One that both nodes have is
// a private bridge, such as Docker's. Host names would need a resolver, which can hang.
static in_addr_t nearest_ip(const in_addr_t theirs[MOST_ADDRESSES])
{
    in_addr_t own[MOST_ADDRESSES] = {0}, nearest = 0;
    list_own_ips(own);
    int longest = 0;
    for (int i = 0; i < MOST_ADDRESSES && theirs[i]; i++) {
        int shared = 0;
        for (int k = 0; k < MOST_ADDRESSES && own[k]; k++) {
            int bits = own[k] == theirs[i] ? 32 : __builtin_clz(own[k] ^ theirs[i]);
            shared = bits > shared ? bits : shared;
        }
        if (shared > longest && shared < 32) {
            longest = shared;
            nearest = theirs[i];
        }
    }
    return nearest;
}

void lifelines_listen(struct lifelines *lifelines, bool to_other_nodes)
{
    struct lifeline_address *address = &lifelines->address;
    struct sockaddr_in at = {.sin_family = AF_INET,
                             .sin_addr = {htonl(to_other_nodes ? INADDR_ANY : INADDR_LOOPBACK)}};
    socklen_t length = sizeof at;
    int listener = lifelines->listener = open_socket(SOCK_NONBLOCK);
    if (listener < 0)
        return;
    if (getrandom(&address->secret, sizeof address->secret, GRND_NONBLOCK) > 0 &&
        bind(listener, (struct sockaddr *)&at, length) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, (struct sockaddr *)&at, &length) == 0)
        address->port = at.sin_port;
    else
        (void)close(listener);
    if (to_other_nodes)
        list_own_ips(address->ips);
}

static void stop_listening(struct lifelines *lifelines)
{
    if (lifelines->address.port)
        (void)close(lifelines->listener);
    lifelines->address.port = 0;
}

int lifelines_call(const struct lifelines *lifelines, const struct lifeline_address *parent,
                   bool is_local)
{
    in_addr_t ip = is_local ? INADDR_LOOPBACK : nearest_ip(parent->ips);
    struct sockaddr_in to = {AF_INET, parent->port, {htonl(ip)}};
    struct lifeline line = {ip && parent->port ? open_socket(0) : -1, parent->secret};
    if (line.socket < 0 ||
        (connect(line.socket, (struct sockaddr *)&to, sizeof to) == 0 &&
         send_message(&line, (struct message){MESSAGE_HELLO, .who = lifelines->own})))
        return line.socket;
    (void)close(line.socket);
    return -1;
}

// Hands the connection to the watchdog if a rank's greeting is on it.
static bool keep(struct lifelines *lifelines, struct lifeline line, bool is_parent)
{
    struct message hello;
    int count = atomic_load(&lifelines->count);
    if (count == MOST_LIFELINES || receive_message(&line, &hello) <= 0) {
        if (!is_parent) // a parent's caller may be a stranger, who must not learn the secret
            (void)send_message(&line, (struct message){MESSAGE_GOODBYE});
        (void)close(line.socket);
        return false;
    }
    if (is_parent)
        (void)send_message(
            &line, (struct message){MESSAGE_HELLO, .who = lifelines->own}); // the caller notices
    line.peer = hello.who;
    lifelines->all[count] = line;
    atomic_store(&lifelines->count, count + 1);
    return true;
}

void lifelines_answer(struct lifelines *lifelines)
{
    for (int calls = 0; lifelines->address.port && calls < MOST_LIFELINES; calls++) {
        int call = accept4(lifelines->listener, NULL, NULL, SOCK_CLOEXEC);
        if (call < 0)
            break;
        (void)keep(lifelines, (struct lifeline){call, lifelines->address.secret}, true);
    }
    stop_listening(lifelines);
}

bool lifelines_confirm(struct lifelines *lifelines, int call, uint64_t secret)
{
    return call >= 0 && keep(lifelines, (struct lifeline){call, secret}, false);
}

void lifelines_close(struct lifelines *lifelines)
{
    stop_listening(lifelines);
    for (int i = atomic_exchange(&lifelines->count, 0); i-- > 0;)
        hang_up(&lifelines->all[i]);
}

static struct loss own_loss(const struct lifelines *lifelines, const char *signal)
{
    struct loss loss = lifelines->own;
    memcpy(loss.signal, signal, strnlen(signal, sizeof loss.signal - 1));
    return loss;
}

// The watchdog may be the thread that has crashed, or be waiting for it.
void lifelines_tell_crash(struct lifelines *lifelines, const char *signal)
{
    spread(lifelines, (struct message){MESSAGE_LOST, .who = own_loss(lifelines, signal)}, NULL);
    atomic_store(&lifelines->fatal_signal, signal);
}

int lifelines_wakers(const struct lifelines *lifelines, struct pollfd *wakers)
{
    int count = atomic_load(&lifelines->count);
    for (int i = 0; i < count; i++)
        wakers[i] = (struct pollfd){lifelines->all[i].is_closed ? -1 : lifelines->all[i].socket,
                                    .events = POLLIN};
    return count;
}

// The first loss is the cause, except that a library may abort at a peer's silent end before the
// news of that arrives.
static void take_loss(struct lifelines *lifelines, struct loss loss, const struct lifeline *from)
{
    struct news *news = &lifelines->news;
    if (news->lost_at > 0 && (loss.signal[0] || !news->loss.signal[0]))
        return;
    news->loss = loss;
    news->lost_at = news->lost_at > 0 ? news->lost_at : clock_now();
    spread(lifelines, (struct message){MESSAGE_LOST, .who = loss}, from);
}

static void take_message(struct lifelines *lifelines, struct lifeline *line, struct message message)
{
    if (message.kind == MESSAGE_LOST)
        take_loss(lifelines, message.who, line);
    line->is_excused |= message.kind == MESSAGE_GOODBYE ||
                        (message.kind == MESSAGE_LOST && message.who.rank == line->peer.rank);
    if (message.kind == MESSAGE_REPORTING && !lifelines->news.reporter) {
        lifelines->news.reporter = line;
        lifelines->news.exit_code = message.exit_code;
        spread(lifelines, message, line);
    }
}

const struct news *lifelines_hear(struct lifelines *lifelines)
{
    const char *signal = atomic_load(&lifelines->fatal_signal);
    if (signal)
        take_loss(lifelines, own_loss(lifelines, signal), NULL);
    struct pollfd wakers[MOST_LIFELINES];
    for (int count; count = lifelines_wakers(lifelines, wakers), poll(wakers, count, 0) > 0;) {
        for (int i = 0; i < count; i++) {
            if (!wakers[i].revents)
                continue;
            struct lifeline *line = &lifelines->all[i];
            struct message message;
            ssize_t size = receive_message(line, &message);
            line->is_closed = size <= 0;
            if (size > 0)
                take_message(lifelines, line, message);
            // Not on a reset, which a firewall can send too.
            if (size == 0 && !line->is_excused)
                take_loss(lifelines, line->peer, line);
        }
    }
    return &lifelines->news;
}

void lifelines_say_goodbye(struct lifelines *lifelines)
{
    if (!lifelines->has_said_goodbye)
        spread(lifelines, (struct message){MESSAGE_GOODBYE}, NULL);
    lifelines->has_said_goodbye = true;
}

void lifelines_tell_reporting(struct lifelines *lifelines, enum exit_code exit_code)
{
    spread(lifelines, (struct message){MESSAGE_REPORTING, exit_code}, NULL);
    lifelines_say_goodbye(lifelines);
}
