#include "hang/judge/reach.h"

#include "hang/judge/dead_paths.h"

#include <arpa/inet.h>

static int fault_of(const struct reach_map *map, const struct tcp_probe *probe, enum reach back)
{
    if (probe->reach == REACH_SMALL_ONLY)
        return PATH_DROPS_LARGE;
    if (probe->reach != REACH_NOTHING && probe->reach != REACH_REJECTION)
        return NONE;
    bool is_open = map->is_open[node_index(map->record, probe->ranks[1])];
    // A router that has lost its way rejects too, but between nodes that others can reach.
    if (probe->reach == REACH_REJECTION)
        return is_open && back == REACH_REJECTION ? PATH_IS_DEAD : PATH_IS_CLOSED;
    if (back >= REACH_KERNEL)
        return is_open ? NONE : PATH_IS_CLOSED;
    return back == REACH_REJECTION ? NONE : PATH_IS_DEAD;
}

// Takes all the probes between two nodes.
static void map_pair(struct reach_map *map, const struct path *group, int length)
{
    static const struct tcp_probe UNTRIED;
    const struct tcp_probe *best[2] = {&UNTRIED, &UNTRIED};
    bool is_unheard = false, is_faulty = false;
    for (int i = 0; i < length; i++) {
        const struct tcp_probe *probe = &map->probes[group[i].tag];
        int way = probe->ranks[0] != group[i].ranks[0];
        best[way] = probe->reach > best[way]->reach ? probe : best[way];
        is_unheard |= probe->is_unheard;
    }
    for (int way = 0; way < 2; way++) {
        int fault = fault_of(map, best[way], best[!way]->reach);
        if (fault == NONE)
            continue;
        struct faulty_paths *faulty = &map->faulty[fault];
        paths_add(&faulty->paths, map->record, best[way]->ranks[0], best[way]->ranks[1])->tag =
            (int)(best[way] - map->probes);
        faulty->is_unheard |= is_unheard;
        faulty->has_way_back |= best[!way]->reach >= REACH_KERNEL;
        is_faulty = true;
    }
    if (!is_faulty && (best[0]->reach >= REACH_KERNEL || best[1]->reach >= REACH_KERNEL))
        paths_add(&map->live, map->record, group->ranks[0], group->ranks[1]);
}

static bool have_same_ends(const struct path *a, const struct path *b)
{
    return a->ends[0] == b->ends[0] && a->ends[1] == b->ends[1];
}

struct reach_map reach_map(struct record *record, const struct tcp_probe *probes, int count)
{
    struct reach_map map = {record, probes, .is_open = NEW_ARRAY(bool, record->rank_count)};
    struct paths tried = {0};
    for (int i = 0; i < count; i++) {
        const int *ranks = probes[i].ranks;
        if (probes[i].reach == REACH_NOT_TRIED || record_same_node(record, ranks[0], ranks[1]))
            continue;
        paths_add(&tried, record, ranks[0], ranks[1])->tag = i;
        map.is_open[node_index(record, ranks[1])] |= probes[i].reach >= REACH_KERNEL;
        map.has_connected |= probes[i].reach >= REACH_KERNEL;
    }
    paths_sort(&tried);
    for (int first = 0, end = 0; first < tried.count; first = end) {
        while (end < tried.count && have_same_ends(&tried.all[first], &tried.all[end]))
            end++;
        map_pair(&map, &tried.all[first], end - first);
    }
    free(tried.all);
    return map;
}

void reach_map_free(struct reach_map *map)
{
    for (int fault = 0; fault < PATH_FAULTS; fault++)
        free(map->faulty[fault].paths.all);
    free(map->live.all);
    free(map->is_open);
}

// By node: on how many of the paths it lies. The caller frees it.
static int *count_ends(const struct record *record, const struct paths *paths)
{
    int *counts = NEW_ARRAY(int, record->rank_count);
    for (int i = 0; i < 2 * paths->count; i++)
        counts[node_index(record, paths->all[i / 2].ranks[i % 2])]++;
    return counts;
}

static bool is_one_pair(const struct paths *paths)
{
    return have_same_ends(paths->all, &paths->all[paths->count - 1]);
}

// A live path clears its ends. Of two ends that are not cleared, the one on more faulty paths is
// the simpler explanation. What no node escapes is no one node's fault.
static void blame_ends(const struct reach_map *map, enum path_fault fault,
                       struct new_finding *finding)
{
    const struct record *record = map->record;
    const struct paths *paths = &map->faulty[fault].paths;
    int *bad = count_ends(record, paths), *good = count_ends(record, &map->live);
    bool *is_blamed = NEW_ARRAY(bool, record->rank_count);
    for (int i = 0; i < 2 * paths->count; i++) {
        const int *ranks = map->probes[paths->all[i / 2].tag].ranks;
        int node = node_index(record, ranks[i % 2]), other = node_index(record, ranks[1 - i % 2]);
        if (fault == PATH_IS_CLOSED)
            is_blamed[node] |= i % 2 == 1 && map->has_connected;
        else if (is_one_pair(paths))
            is_blamed[node] |= !good[node] || good[other];
        else
            is_blamed[node] |=
                map->live.count > 0 && !good[node] && (good[other] || bad[node] >= bad[other]);
    }
    for (int rank = 0; rank < record->rank_count; rank++)
        if (is_blamed[node_index(record, rank)])
            finding_blame(finding, rank);
    finding->names_a_path = true;
    free(bad);
    free(good);
    free(is_blamed);
}

static struct label label_ip(uint32_t ip)
{
    struct label label = {""};
    (void)inet_ntop(AF_INET, &(struct in_addr){htonl(ip)}, label.chars, sizeof label.chars);
    return label;
}

// "from rank 0 (node1) at 10.0.0.1 to rank 1 (node2) at 10.0.0.2"
static void add_ends(const struct record *record, const struct tcp_probe *probe, struct text *text)
{
    for (int end = 0; end < 2; end++) {
        text_add(text, end ? " to " : "from ");
        record_name_rank(record, text, probe->ranks[end]);
        text_add(text, " at %s", label_ip(probe->ips[end]).chars);
    }
}

static void describe_mtu(const struct record *record, const struct tcp_probe *probe,
                         struct new_finding *finding)
{
    const uint16_t *mtus = probe->mtus;
    text_add(&finding->message, "Small messages pass and large ones do not: %s gets ",
             label_bytes((uint64_t)probe->lost_bytes / 2).chars);
    add_ends(record, probe, &finding->message);
    text_add(&finding->message,
             ", and %s never arrives. The sender's MTU is %s, and the receiver's is %s.",
             label_bytes((uint64_t)probe->lost_bytes).chars,
             mtus[0] ? label_count(mtus[0]).chars : "unknown",
             mtus[1] ? label_count(mtus[1]).chars : "unknown");
    text_add(&finding->remedy,
             "Give both ends (ip link set DEVICE mtu BYTES) and every switch port between them the "
             "same MTU. From the sender, ping -M do -s BYTES %s shows what gets through.",
             label_ip(probe->ips[1]).chars);
}

static void describe_firewall(const struct reach_map *map, const struct tcp_probe *probe,
                              struct new_finding *finding)
{
    bool is_rejected = probe->reach == REACH_REJECTION;
    text_add(&finding->message, "A firewall %s new TCP connections: one ",
             is_rejected ? "rejects" : "drops");
    add_ends(map->record, probe, &finding->message);
    text_add(&finding->message, ", port %d, ", probe->port);
    if (is_rejected)
        text_add(&finding->message, "fails with \"%s\".", strerror(probe->error));
    else
        text_add(&finding->message, "gets no answer.");
    if (map->faulty[PATH_IS_CLOSED].has_way_back)
        text_add(&finding->message, " Connections the other way work, so no cable is cut.");
    text_add(&finding->remedy,
             "Let the nodes connect to each other on any TCP port, as with firewall-cmd "
             "--zone=trusted --add-source=SUBNET or ufw allow from SUBNET, where SUBNET holds %s. "
             "nft list ruleset shows a node's rules.",
             label_ip(probe->ips[0]).chars);
}

static void describe_silence(const struct reach_map *map, const struct tcp_probe *probe,
                             struct new_finding *finding)
{
    text_add(&finding->message, "No TCP connection can be made ");
    add_ends(map->record, probe, &finding->message);
    text_add(&finding->message, ".");
    if (!map->has_connected)
        text_add(&finding->remedy,
                 "No node reaches another. Look for a firewall that drops new connections on all "
                 "of them (nft list ruleset), and check that those addresses are on a network that "
                 "joins the nodes (NCCL_SOCKET_IFNAME, btl_tcp_if_include) and that it is up.");
    else
        text_add(&finding->remedy, "%s", finding_kinds[FINDING_DEAD_LINK].remedy);
}

void reach_describe(struct reach_map *map, enum path_fault fault, struct new_finding *finding)
{
    const struct paths *paths = &map->faulty[fault].paths;
    const struct tcp_probe *probe = &map->probes[paths->all[0].tag];
    if (fault == PATH_DROPS_LARGE)
        describe_mtu(map->record, probe, finding);
    else if (fault == PATH_IS_CLOSED)
        describe_firewall(map, probe, finding);
    else
        describe_silence(map, probe, finding);
    if (!is_one_pair(paths))
        text_add(&finding->message, " Other pairs of nodes fare the same.");

    if (fault == PATH_IS_DEAD && finding->id == FINDING_DEAD_LINK) {
        mark_paths_dead(map->record, paths);
        if (map->has_connected && blame_uplink(map->record, paths, &map->live, finding))
            return;
    }
    blame_ends(map, fault, finding);
    if (finding->rank_count == 0) {
        text_add(&finding->message, " No one node explains it, so none is named.");
        return;
    }
    text_add(&finding->message, " Suspected: ");
    record_name_blamed(map->record, &finding->message, finding);
    text_add(&finding->message, ".");
}

// The probes have a port of their own. So they fail a run only where the library must meet the same
// fault: not if it has another network or other ports, nor if no port of ours is open anywhere.
bool judge_reach(struct record *record, const struct tcp_probe *probes, int count,
                 const struct addresses *addresses)
{
    struct reach_map map = reach_map(record, probes, count);
    bool can_run = true;
    for (int fault = 0; fault < PATH_FAULTS; fault++) {
        const struct paths *paths = &map.faulty[fault].paths;
        if (paths->count == 0)
            continue;
        if (!map.has_connected) {
            record_add_note(record, NONE,
                            "No node accepts ddpbench's own TCP connections, as at %s, so the MTU "
                            "was not checked. A firewall may allow only certain ports.",
                            label_ip(probes[paths->all[0].tag].ips[1]).chars);
            break;
        }
        bool fails = fault == PATH_DROPS_LARGE ? addresses->carry_data : addresses->need_any_port;
        struct new_finding finding =
            finding_start(fault == PATH_DROPS_LARGE        ? FINDING_MTU
                          : fault == PATH_IS_DEAD && fails ? FINDING_DEAD_LINK
                                                           : FINDING_INTERFACE,
                          NONE);
        finding.severity = fails ? SEVERITY_FAIL : SEVERITY_WARN;
        reach_describe(&map, fault, &finding);
        if (!fails)
            text_add(&finding.message, " The library's data may take another network or port.");
        can_run &= !fails || record_waives(record, finding.id);
        record_add_finding(record, &finding);
    }
    reach_map_free(&map);
    return can_run;
}
