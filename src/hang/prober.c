#include "hang/prober.h"

#include "base/clock.h"
#include "job/lifelines.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

// The largest fills a jumbo frame. All fit in the far end's buffer, so nobody need read them.
enum { SMALLEST_BYTES = 64, LARGEST_BYTES = 16384 };

// A step that takes longer starts the probe anew, since TCP itself backs off too soon to tell a
// lossy path from a dead one.
static const double STEP_SECONDS = 0.35;
// Loss does not strike the same size every time. A failed ARP request looks like a rejection, but
// comes only every 3 s.
enum { SURE_STALLS = 3, SURE_REJECTIONS = 2 };

void prober_add(struct prober *prober, int rank, const struct addresses *own, int other,
                const struct contact *theirs)
{
    int at[2];
    if (prober->count == MOST_TCP_PROBES || !theirs->port ||
        !nearest_addresses(own, &theirs->addresses, at))
        return;
    for (int i = 0; i < prober->count; i++)
        if (prober->probes[i].ips[1] == theirs->addresses.ips[at[1]])
            return;
    prober->attempts[prober->count] = (struct tcp_attempt){theirs->secret, NONE};
    prober->probes[prober->count++] =
        (struct tcp_probe){{rank, other},
                           {own->ips[at[0]], theirs->addresses.ips[at[1]]},
                           {own->mtus[at[0]], theirs->addresses.mtus[at[1]]},
                           theirs->port};
}

static void note(struct tcp_probe *probe, enum reach reach)
{
    probe->reach = reach > probe->reach ? reach : probe->reach;
}

// With a reset, so that the kernel does not go on resending what was lost.
static void hang_up(struct tcp_attempt *attempt, bool is_done)
{
    if (attempt->socket != NONE) {
        const struct linger at_once = {.l_onoff = 1};
        (void)setsockopt(attempt->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
        (void)close(attempt->socket);
    }
    attempt->socket = NONE;
    attempt->is_done = is_done;
}

static void fail(struct tcp_probe *probe, struct tcp_attempt *attempt, int error)
{
    bool is_rejection =
        error == ECONNREFUSED || error == EHOSTUNREACH || error == EACCES || error == EPERM;
    if (is_rejection || error == ENETUNREACH)
        note(probe, REACH_NOTHING);
    if (is_rejection && ++attempt->rejections == SURE_REJECTIONS) {
        note(probe, REACH_REJECTION);
        probe->error = error;
    }
    hang_up(attempt, !is_rejection || attempt->rejections == SURE_REJECTIONS);
}

static void dial(struct tcp_probe *probe, struct tcp_attempt *attempt)
{
    struct sockaddr_in to = {AF_INET, htons(probe->port), {htonl(probe->ips[1])}};
    int made = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), on = 1;
    attempt->socket = made;
    attempt->is_greeted = false;
    attempt->bytes = 0;
    attempt->since = clock_now();
    if (made < 0 || setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        (connect(made, (struct sockaddr *)&to, sizeof to) != 0 && errno != EINPROGRESS))
        fail(probe, attempt, errno);
}

static void await_greeting(struct tcp_probe *probe, struct tcp_attempt *attempt, bool is_late)
{
    struct pollfd state = {attempt->socket, POLLIN | POLLOUT};
    int error = 0;
    (void)poll(&state, 1, 0); // it is asked again
    if (state.revents & POLLERR) {
        (void)getsockopt(state.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
        fail(probe, attempt, error);
    } else if (state.revents & POLLIN) {
        attempt->is_greeted = lifelines_read_greeting(state.fd, attempt->secret, probe->host);
        note(probe, attempt->is_greeted ? REACH_RANK : REACH_NOT_TRIED);
        if (!attempt->is_greeted)
            hang_up(attempt, true);
    } else if (state.revents & POLLOUT) {
        note(probe, REACH_KERNEL);
    } else if (is_late) {
        note(probe, REACH_NOTHING);
        hang_up(attempt, false);
    }
}

static void note_stall(struct tcp_probe *probe, struct tcp_attempt *attempt)
{
    struct tcp_info info = {0};
    // With nothing in flight, it is the far end's buffer that holds the message back.
    bool is_lost =
        getsockopt(attempt->socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) == 0 &&
        info.tcpi_state == TCP_ESTABLISHED && info.tcpi_unacked > 0;
    attempt->stalls = attempt->bytes == attempt->stalled_at ? attempt->stalls + 1 : 1;
    attempt->stalled_at = attempt->bytes;
    if (is_lost && attempt->stalls == SURE_STALLS && attempt->bytes > SMALLEST_BYTES) {
        note(probe, REACH_SMALL_ONLY);
        probe->lost_bytes = attempt->bytes;
    }
    hang_up(attempt, !is_lost || attempt->stalls == SURE_STALLS);
}

static void send_next_size(struct tcp_probe *probe, struct tcp_attempt *attempt, bool is_late)
{
    static const char ZEROS[LARGEST_BYTES];
    int unacknowledged = 0;
    if (ioctl(attempt->socket, SIOCOUTQ, &unacknowledged) == 0 && unacknowledged > 0) {
        if (is_late)
            note_stall(probe, attempt);
        return;
    }
    attempt->bytes = attempt->bytes ? 2 * attempt->bytes : SMALLEST_BYTES;
    attempt->since = clock_now();
    if (attempt->bytes > LARGEST_BYTES ||
        send(attempt->socket, ZEROS, (size_t)attempt->bytes, MSG_NOSIGNAL) != attempt->bytes)
        hang_up(attempt, true);
}

bool prober_step(struct prober *prober)
{
    bool is_done = true;
    for (int i = 0; i < prober->count; i++) {
        struct tcp_attempt *attempt = &prober->attempts[i];
        bool is_late = clock_now() - attempt->since > STEP_SECONDS;
        if (attempt->is_done)
            continue;
        if (attempt->socket == NONE)
            dial(&prober->probes[i], attempt);
        else if (!attempt->is_greeted)
            await_greeting(&prober->probes[i], attempt, is_late);
        else
            send_next_size(&prober->probes[i], attempt, is_late);
        is_done &= attempt->is_done;
    }
    return is_done;
}

void prober_close(struct prober *prober)
{
    for (int i = 0; i < prober->count; i++)
        hang_up(&prober->attempts[i], true);
}
