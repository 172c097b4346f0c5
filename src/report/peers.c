#include "report/peers.h"

#include "base/sort.h"

const struct figure_kind figure_kinds[] = {
    [FIGURE_COPY_IN] = {"Copy in", "GB/s", TEST_COPY},
    [FIGURE_COPY_OUT] = {"Copy out", "GB/s", TEST_COPY},
    [FIGURE_COMPUTE] = {"Compute", "TFLOPS", TEST_COMPUTE},
    [FIGURE_LINK_INSIDE] = {"Inside", "GB/s", TEST_LINKS},
    [FIGURE_LINK_BETWEEN] = {"Between", "GB/s", TEST_LINKS},
    [FIGURE_LATENCY] = {"Latency", "us", TEST_LINKS},
    [FIGURE_NODE_BUSBW] = {"Busbw", "GB/s", TEST_BANDWIDTH},
};

static void collect(struct peers *peers)
{
    const struct record *run = peers->run;
    struct rank_summary *summaries = summary_ranks(run);
    for (int rank = 0; rank < run->rank_count; rank++) {
        const struct device_identity *device = &run->ranks[rank].device;
        double *own = peers->of_rank[rank];
        own[FIGURE_COPY_IN] = device->is_present ? device->copy_in_gb_s : NAN;
        own[FIGURE_COPY_OUT] = device->is_present ? device->copy_out_gb_s : NAN;
        own[FIGURE_COMPUTE] = device->is_present ? device->compute_tflops : NAN;
        own[FIGURE_LINK_INSIDE] = summary_scope_speed(&summaries[rank], SCOPE_INTRA_NODE);
        own[FIGURE_LINK_BETWEEN] = summary_scope_speed(&summaries[rank], SCOPE_INTER_NODE);
        own[FIGURE_LATENCY] = own[FIGURE_NODE_BUSBW] = NAN;
    }
    free(summaries);
    for (int i = 0; i < run->link_count; i++) {
        for (int end = 0; run->links[i].scope == SCOPE_INTER_NODE && end < 2; end++) {
            double *least = &peers->of_rank[run->links[i].ranks[end]][FIGURE_LATENCY];
            *least = fmin(*least, run->links[i].latency_us);
        }
    }
    for (int i = 0; run->split == SPLIT_NODE && i < run->result_count; i++) {
        const struct result *row = &run->results[i];
        for (int k = 0;
             row->key.test == TEST_BANDWIDTH && row->busbw_gb_s > 0 && k < row->rank_count; k++)
            peers->of_rank[row->per_rank[k].rank][FIGURE_NODE_BUSBW] = row->busbw_gb_s;
    }
}

struct peers peers_of(const struct record *run)
{
    struct peers peers = {run, alloc_array((size_t)run->rank_count, sizeof *peers.of_rank)};
    collect(&peers);
    double *values = NEW_ARRAY(double, run->rank_count);
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        int count = 0;
        for (int rank = 0; rank < run->rank_count; rank++)
            if (peers.of_rank[rank][figure] > 0 && run->ranks[rank].status != RANK_FAULTY)
                values[count++] = peers.of_rank[rank][figure];
        peers.typical[figure] = sort_quantile(values, count, 0.5);
    }
    free(values);
    return peers;
}

void peers_free(struct peers *peers)
{
    free(peers->of_rank);
}

double peers_share(const struct peers *peers, int rank, int figure)
{
    double share = peers->of_rank[rank][figure] / peers->typical[figure];
    return figure == FIGURE_LATENCY ? 1 / share : share;
}

struct label label_device(const struct record *run, int rank)
{
    const struct device_identity *device = &run->ranks[rank].device;
    const char *bus_id = device->bus_id;
    (void)text_take(&bus_id, "0000:"); // the usual domain
    struct label label;
    if (!device->is_present)
        PUT(label.chars, "rank %d", rank);
    else if (device->index != run->ranks[rank].local_rank && *bus_id)
        PUT(label.chars, "%s %s", run->terms->device, bus_id);
    else
        PUT(label.chars, "%s %d", run->terms->device, device->index);
    return label;
}
