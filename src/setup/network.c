// Before any test, each node moves a little data to its neighbours, over plain TCP.
#include "setup/setup.h"

#include "base/clock.h"
#include "base/sysfile.h"
#include "hang/exchange.h"
#include "hang/judge/reach.h"
#include "job/mpi_library.h"

#include <arpa/inet.h>

enum { NEIGHBOURS = 2 };
static const double TICK = 0.001;
static const double HURRIED_TIMEOUT = 1;

// The library's own choice; else Open MPI's; else any that may join nodes.
static struct addresses list_addresses(const struct machine *machine)
{
    bool mpi_has_chosen = knows_mpi_interfaces(machine);
    struct addresses found = {.carry_data = mpi_has_chosen && strcmp(mpi_pml(), "ob1") == 0};
    for (int i = 0, count = 0; i < machine->interface_count && count < MOST_ADDRESSES; i++) {
        const struct interface *interface = &machine->interfaces[i];
        bool is_taken = machine->knows_library_interface
                            ? strcmp(interface->name, machine->ip_nic.name) == 0
                            : interface->is_for_mpi || !mpi_has_chosen;
        struct in_addr ip;
        if (!is_taken || !interface->is_running || interface->is_loopback ||
            interface_is_local_bridge(interface) ||
            inet_pton(AF_INET, interface->address, &ip) != 1)
            continue;
        char path[PATH_MAX];
        uint64_t mtu;
        PUT(path, "/sys/class/net/%s/mtu", interface->name);
        found.mtus[count] = sysfile_number(path, "", &mtu) && mtu <= UINT16_MAX ? (uint16_t)mtu : 0;
        found.ips[count++] = ntohl(ip.s_addr);
    }
    return found;
}

void setup_find_mpi_addresses(struct progress *progress)
{
    struct machine machine = {0};
    struct settings settings = probe_settings(&plain_mpi);
    probe_nics(&settings, &machine);
    struct addresses addresses = list_addresses(&machine);
    addresses.need_any_port =
        addresses.carry_data && !settings_get(&settings, "OMPI_MCA_btl_tcp_port_min_v4");
    settings_free(&settings);
    progress_addresses(progress, &addresses);
}

static struct addresses find_library_addresses(const struct setup *setup)
{
    const struct facts *facts = &setup->mine;
    struct addresses addresses = list_addresses(&facts->machine);
    addresses.carry_data = addresses.need_any_port =
        facts->machine.knows_library_interface &&
        (facts->shuns_rdma || !facts->machine.port_nic.is_present) &&
        !facts->software[SOFTWARE_PLUGIN].path[0] && !setup->choice.kind->vendor->own_ports;
    return addresses;
}

static void probe(struct setup *setup)
{
    const struct job *job = setup->session->job;
    struct prober *prober = &setup->prober;
    *prober = (struct prober){0};
    struct contact own = progress_contact(job->progress, job->rank);
    for (int rank = 0; job->local_rank == 0 && rank < job->size; rank++) {
        int distance = abs(job->node_of[rank] - job->node);
        if (job->local_rank_of[rank] != 0 || distance == 0 ||
            (distance != 1 && distance != job->node_count - 1))
            continue;
        struct contact theirs = progress_contact(job->progress, rank);
        prober_add(prober, job->rank, &own.addresses, rank, &theirs);
    }
    // Well within the start-up deadline of the ranks that wait meanwhile.
    double end = clock_now() + PROBE_SECONDS * fmin(1, setup->session->options->timeout);
    while (!prober_step(prober) && clock_now() < end)
        clock_sleep(TICK);
    prober_close(prober);
}

void setup_probe_neighbours(struct setup *setup)
{
    struct progress *progress = setup->session->job->progress;
    probe(setup);
    // MPI is then about to hang on its first large message, and that need not be waited out.
    for (int i = 0; i < setup->prober.count; i++)
        if (setup->prober.probes[i].reach == REACH_SMALL_ONLY &&
            progress_read(progress).addresses.carry_data)
            progress->timeout = fmin(progress->timeout, HURRIED_TIMEOUT);
    progress_phase(progress, PHASE_FIRST_EXCHANGE, NONE);
}

bool setup_check_network(struct setup *setup)
{
    struct session *session = setup->session;
    struct job *job = session->job;
    if (job->node_count == 1)
        return true;
    job->progress->timeout = session->options->timeout;
    struct addresses addresses = progress_read(job->progress).addresses;
    if (setup->choice.kind->library != &plain_mpi) {
        struct addresses of_mpi = addresses;
        addresses = find_library_addresses(setup);
        progress_addresses(job->progress, &addresses);
        if (job_any(job, memcmp(addresses.ips, of_mpi.ips, sizeof of_mpi.ips) != 0)) {
            job_share_contacts(job);
            probe(setup);
        }
    }
    double doubts[] = {!addresses.carry_data, !addresses.need_any_port};
    job_max(job, doubts, COUNT_OF(doubts));
    addresses.carry_data = doubts[0] == 0;
    addresses.need_any_port = doubts[1] == 0;

    const struct tcp_probe *all =
        session_gather(session, setup->prober.probes, NEIGHBOURS * sizeof *all);
    struct record *record = session_edit(session);
    bool can_run = !record || judge_reach(record, all, NEIGHBOURS * job->size, &addresses);
    if (record)
        session_commit(session, false);
    return !job_any(job, !can_run);
}
