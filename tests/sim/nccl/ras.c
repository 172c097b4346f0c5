#include "nccl/ras.h"

#include "core/settings.h"
#include "nccl/communicator.h"
#include "nccl/log.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int listener;

static void report_mismatch(const struct team *team, void *context)
{
    const struct member *members = team->board->members;
    uint64_t most = 0;
    for (int rank = 0; rank < team->size; rank++)
        most = sim_max(most, members[rank].collectives_entered);
    for (int rank = 0; rank < team->size; rank++)
        if (members[rank].collectives_entered < most)
            (void)fprintf(context,
                          "#0-0 (0000000000000000) MISMATCH\n"
                          "  Communicator ranks have different collective operation counts\n"
                          "  Rank %d has launched up to operation %" PRIu64 "\n\n",
                          rank, (uint64_t)members[rank].collectives_entered);
}

static void converse(int client)
{
    char command[64];
    ssize_t got;
    while ((got = read(client, command, sizeof command - 1)) > 0) {
        command[got] = '\0';
        if (strcasecmp(command, "STATUS\n") == 0)
            break;
        bool is_greeting = strcasecmp(command, "CLIENT PROTOCOL 2\n") == 0;
        bool is_timeout = strncasecmp(command, "TIMEOUT ", strlen("TIMEOUT ")) == 0;
        (void)dprintf(client, is_greeting  ? "SERVER PROTOCOL 2\n"
                              : is_timeout ? "OK\n"
                                           : "ERROR: Unknown command\n");
    }
    FILE *out = fdopen(client, "w");
    sim_require(out ? 0 : -1, "fdopen");
    if (got > 0 && sim_strike_host_call("ras", 0) == 0) {
        (void)fprintf(out, "Job summary\n===========\n\nErrors\n======\n\nWarnings\n========\n\n");
        communicator_visit_all(report_mismatch, out);
    }
    (void)fclose(out); // the client may have left
}

static void *serve(void *unused)
{
    sigset_t all;
    sim_require(sigfillset(&all), "sigfillset");
    sim_require(pthread_sigmask(SIG_SETMASK, &all, NULL), "pthread_sigmask");
    for (int client; (client = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;)
        converse(client);
    return unused;
}

void ras_start(void)
{
    static const char HOST[] = "127.0.0.1:";
    const char *name = nccl_variable("NCCL_RAS_ADDR");
    if (!library_is_since(24, 0) || !nccl_number("NCCL_RAS_ENABLE", 1) || !name ||
        strncmp(name, HOST, strlen(HOST)) != 0)
        return;
    uint64_t port = sim_parse_integer("NCCL_RAS_ADDR", name + strlen(HOST), 1, UINT16_MAX);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    int yes = 1;
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEPORT, &yes, sizeof yes) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 4) != 0) {
        log_info(LOG_INIT, "RAS failed to establish a client listening socket at %s", name);
        return;
    }
    log_info(LOG_INIT, "RAS client listening socket at %s", name);
    pthread_t thread;
    sim_require(pthread_create(&thread, NULL, serve, NULL), "pthread_create");
    sim_require(pthread_detach(thread), "pthread_detach");
}
