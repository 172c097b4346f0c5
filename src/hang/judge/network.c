// Silence that lies in the network, and not in a rank. MPI's pings show where it is, and the TCP
// probes why.
#include "hang/judge/diagnosis.h"

#include "hang/judge/dead_paths.h"

// Of each rank, by any sign. The caller frees it.
static bool *living_ranks(const struct diagnosis *diagnosis)
{
    bool *is_alive = NEW_ARRAY(bool, diagnosis->size);
    for (int rank = 0; rank < diagnosis->size; rank++) {
        const struct rank_state *state = &diagnosis->states[rank];
        is_alive[rank] |= diagnosis->was_heard[rank] || state->probe_count > 0;
        for (int i = 0; i < MOST_TCP_PROBES; i++)
            is_alive[state->tcp_probes[i].ranks[1]] |= state->tcp_probes[i].reach >= REACH_RANK;
    }
    return is_alive;
}

void survey_network(struct diagnosis *diagnosis)
{
    struct record *record = diagnosis->record;
    bool *is_alive = living_ranks(diagnosis);
    bool *is_cut_off = diagnosis->is_cut_off = NEW_ARRAY(bool, diagnosis->size);
    for (int rank = 0; rank < diagnosis->size; rank++)
        is_cut_off[node_index(record, rank)] = true;
    int count = 0;
    for (int rank = 0; rank < diagnosis->size; rank++) {
        is_cut_off[node_index(record, rank)] &= !diagnosis->was_heard[rank];
        for (int i = 0; i < MOST_TCP_PROBES; i++) {
            const struct tcp_probe *probe = &diagnosis->states[rank].tcp_probes[i];
            // What becomes of a probe of a stopped or dead rank says nothing of the path.
            if (probe->reach != REACH_NOT_TRIED && is_alive[probe->ranks[1]])
                *APPEND(diagnosis->tcp_probes, count) = *probe;
            else if (probe->reach == REACH_KERNEL)
                is_cut_off[node_index(record, probe->ranks[1])] = false;
        }
    }
    diagnosis->reach = reach_map(record, diagnosis->tcp_probes, count);
    free(is_alive);
}

static const struct addresses *addresses_in_use(const struct diagnosis *diagnosis)
{
    return &diagnosis->states[diagnosis->job_state->reporter].addresses;
}

// False if no path has that fault.
static bool report(struct diagnosis *diagnosis, enum path_fault fault)
{
    if (diagnosis->reach.faulty[fault].paths.count == 0)
        return false;
    struct new_finding finding = diagnosis_start_finding(
        diagnosis, fault == PATH_DROPS_LARGE ? FINDING_MTU : FINDING_DEAD_LINK);
    reach_describe(&diagnosis->reach, fault, &finding);
    diagnosis_add(diagnosis, &finding);
    return true;
}

// The pings between nodes, also those that came by way of the launcher.
struct pings {
    struct paths dead, live;
    int *apart, apart_count; // the ranks of the nodes that are cut off
    // Both are 0 before the nodes have been numbered. The first counts only those that were asked.
    int apart_nodes, other_nodes;
};

static struct pings sort_pings(const struct diagnosis *diagnosis)
{
    const struct record *record = diagnosis->record;
    struct pings pings = {0};
    bool *is_counted = NEW_ARRAY(bool, diagnosis->size);
    for (int rank = 0; rank < diagnosis->size; rank++) {
        const struct rank_state *state = &diagnosis->states[rank];
        bool is_apart = diagnosis->is_cut_off[node_index(record, rank)];
        if (is_apart)
            *APPEND(pings.apart, pings.apart_count) = rank;
        int node = record->ranks[rank].node;
        if (node != NONE && !is_counted[node] && (!is_apart || diagnosis->was_probed[rank])) {
            is_counted[node] = true;
            ++*(is_apart ? &pings.apart_nodes : &pings.other_nodes);
        }
        for (int i = 0; i < state->probe_count; i++) {
            const struct probe *ping = &state->probes[i];
            bool is_dead = is_apart || diagnosis->is_cut_off[node_index(record, ping->rank)];
            if (!record_same_node(record, rank, ping->rank) && (ping->answered || is_dead))
                paths_add(ping->answered ? &pings.live : &pings.dead, record, rank, ping->rank);
        }
    }
    free(is_counted);
    return pings;
}

// Several nodes do not each break at the same moment, and either side may be the one that is cut
// off. So only a switch can be named.
static void report_partition(struct diagnosis *diagnosis, const struct pings *pings)
{
    struct record *record = diagnosis->record;
    bool has_topology = record->switch_count > 0;
    struct new_finding finding =
        diagnosis_start_finding(diagnosis, has_topology ? FINDING_HANG : FINDING_DEAD_SWITCH);
    text_add(&finding.message, "Nothing passes between ");
    record_name_ranks(record, &finding.message, pings->apart, pings->apart_count);
    text_add(&finding.message, " and the other %d nodes.", pings->other_nodes);
    if (blame_uplink(record, &pings->dead, &pings->live, &finding)) {
        mark_paths_dead(record, &pings->dead);
    } else {
        text_add(&finding.message, " Nodes that fall silent together have something in common, so "
                                   "none of them is named.");
        text_add(&finding.remedy, "Check the switches and the power that those nodes share. %s",
                 has_topology ? "No one uplink of the topology explains it."
                              : "Give --topology to have the switch named.");
    }
    diagnosis_add(diagnosis, &finding);
}

bool judge_network(struct diagnosis *diagnosis)
{
    const struct addresses *addresses = addresses_in_use(diagnosis);
    const struct faulty_paths *faulty = diagnosis->reach.faulty, *closed = &faulty[PATH_IS_CLOSED];
    if ((addresses->carry_data || faulty[PATH_DROPS_LARGE].is_unheard) &&
        report(diagnosis, PATH_DROPS_LARGE))
        return true;
    struct pings pings = sort_pings(diagnosis);
    bool is_partition = pings.apart_nodes > 1 && pings.other_nodes > 1;
    bool is_explained = addresses->need_any_port && closed->is_unheard &&
                        (closed->has_way_back || !is_partition) &&
                        report(diagnosis, PATH_IS_CLOSED);
    if (!is_explained && is_partition)
        report_partition(diagnosis, &pings);
    // Live nodes of which none hears another.
    else if (!is_explained && addresses->need_any_port && pings.apart_nodes > 1 &&
             pings.live.count == 0 && !diagnosis->reach.has_connected)
        is_explained = report(diagnosis, PATH_IS_DEAD);
    free(pings.dead.all);
    free(pings.live.all);
    free(pings.apart);
    return is_explained || is_partition;
}

// NCCL and HCCL set up their communicators over TCP, whatever then carries the data. MPI may give
// up on a connection that was rejected, and then answer over one that the other end has made.
bool judge_library_network(struct diagnosis *diagnosis)
{
    const struct addresses *addresses = addresses_in_use(diagnosis);
    enum phase phase = diagnosis->example->phase;
    bool is_apart_from_mpi = !diagnosis->job_state->data_uses_mpi_network;
    bool is_connecting = is_apart_from_mpi && phase == PHASE_COMM_SETUP;
    bool is_sending = is_apart_from_mpi && phase == PHASE_TEST && addresses->carry_data &&
                      diagnosis->reach.has_connected;
    return (is_connecting && report(diagnosis, PATH_DROPS_LARGE)) ||
           ((is_connecting || (phase == PHASE_FIRST_EXCHANGE && addresses->need_any_port)) &&
            report(diagnosis, PATH_IS_CLOSED)) ||
           ((is_connecting || is_sending) && report(diagnosis, PATH_IS_DEAD));
}
