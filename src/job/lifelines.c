#include "job/lifelines.h"

#include "base/clock.h"

#include <netinet/tcp.h>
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

void lifelines_listen(struct lifelines *lifelines, bool to_other_nodes)
{
    if (lifelines->port)
        return;
    struct sockaddr_in at = {.sin_family = AF_INET,
                             .sin_addr = {htonl(to_other_nodes ? INADDR_ANY : INADDR_LOOPBACK)}};
    socklen_t length = sizeof at;
    int listener = lifelines->listener = open_socket(SOCK_NONBLOCK);
    if (listener < 0)
        return;
    if (getrandom(&lifelines->secret, sizeof lifelines->secret, GRND_NONBLOCK) > 0 &&
        bind(listener, (struct sockaddr *)&at, length) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, (struct sockaddr *)&at, &length) == 0)
        lifelines->port = ntohs(at.sin_port);
    else
        (void)close(listener);
}

static void stop_listening(struct lifelines *lifelines)
{
    if (lifelines->port)
        (void)close(lifelines->listener);
    lifelines->port = 0;
}

struct contact lifelines_contact(const struct lifelines *lifelines, const struct addresses *own)
{
    return (struct contact){lifelines->secret, *own, lifelines->port};
}

int lifelines_call(const struct lifelines *lifelines, const struct contact *parent,
                   const struct addresses *own)
{
    int at[2];
    in_addr_t ip = !own                                             ? INADDR_LOOPBACK
                   : nearest_addresses(own, &parent->addresses, at) ? parent->addresses.ips[at[1]]
                                                                    : 0;
    struct sockaddr_in to = {AF_INET, htons(parent->port), {htonl(ip)}};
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
    if (is_parent) // the child notices if this fails
        (void)send_message(&line, (struct message){MESSAGE_HELLO, .who = lifelines->own});
    line.peer = hello.who;
    lifelines->all[count] = line;
    atomic_store(&lifelines->count, count + 1);
    return true;
}

void lifelines_answer(struct lifelines *lifelines, bool takes_probes)
{
    for (int calls = 0; lifelines->port && calls < MOST_LIFELINES; calls++) {
        int call = accept4(lifelines->listener, NULL, NULL, SOCK_CLOEXEC);
        if (call < 0)
            break;
        (void)keep(lifelines, (struct lifeline){call, lifelines->secret}, true);
    }
    if (takes_probes)
        lifelines_take_probes(lifelines);
    else if (!atomic_load(&lifelines->takes_probes))
        stop_listening(lifelines);
}

bool lifelines_confirm(struct lifelines *lifelines, int call, uint64_t secret)
{
    return call >= 0 && keep(lifelines, (struct lifeline){call, secret}, false);
}

void lifelines_take_probes(struct lifelines *lifelines)
{
    atomic_store(&lifelines->takes_probes, lifelines->port != 0);
}

static void drop_prober(struct lifelines *lifelines, int index)
{
    struct pollfd *prober = &lifelines->probers[index];
    (void)close(prober->fd);
    memmove(prober, prober + 1, (size_t)(--lifelines->prober_count - index) * sizeof *prober);
}

// The greeting holds nothing that is of use to a stranger, since no more lifelines are tied.
static void greet_probers(struct lifelines *lifelines)
{
    if (lifelines->prober_count > 0 && poll(lifelines->probers, lifelines->prober_count, 0) > 0)
        for (int i = lifelines->prober_count; i-- > 0;)
            if (lifelines->probers[i].revents)
                drop_prober(lifelines, i);
    for (int calls = 0; atomic_load(&lifelines->takes_probes) && calls < MOST_PROBERS; calls++) {
        struct lifeline prober = {accept4(lifelines->listener, NULL, NULL, SOCK_CLOEXEC),
                                  lifelines->secret};
        if (prober.socket < 0)
            return;
        // The prober may have given up already.
        (void)send_message(&prober, (struct message){MESSAGE_HELLO, .who = lifelines->own});
        if (lifelines->prober_count == MOST_PROBERS)
            drop_prober(lifelines, 0);
        lifelines->probers[lifelines->prober_count++] = (struct pollfd){prober.socket, POLLRDHUP};
    }
}

bool lifelines_read_greeting(int socket, uint64_t secret, char host[HOST_BYTES])
{
    struct message hello;
    if (receive_message(&(struct lifeline){socket, secret}, &hello) <= 0)
        return false;
    text_put(host, HOST_BYTES, "%.*s", HOST_BYTES - 1, hello.who.host);
    return true;
}

void lifelines_close(struct lifelines *lifelines)
{
    atomic_store(&lifelines->takes_probes, false);
    stop_listening(lifelines);
    while (lifelines->prober_count > 0)
        drop_prober(lifelines, 0);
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

int lifelines_pollfds(const struct lifelines *lifelines, struct pollfd *pollfds)
{
    int count = atomic_load(&lifelines->count);
    for (int i = 0; i < count; i++)
        pollfds[i] = (struct pollfd){lifelines->all[i].is_closed ? -1 : lifelines->all[i].socket,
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
    greet_probers(lifelines);
    struct pollfd pollfds[MOST_LIFELINES];
    for (int count; count = lifelines_pollfds(lifelines, pollfds), poll(pollfds, count, 0) > 0;) {
        for (int i = 0; i < count; i++) {
            if (!pollfds[i].revents)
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
