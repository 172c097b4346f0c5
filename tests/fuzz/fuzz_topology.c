// A topology file, and the same bytes as Slurm's addresses, a line for each node. Whatever is
// accepted must give a tree in depth-first order, with every node under a leaf.
#include "fuzz.h"

#include "topology/model/topology.h"

enum { NODES = 4, STRIDE = 256 };

static void start_job(struct record *record)
{
    record_init(record);
    record_set_rank_count(record, record->nodes = NODES);
    for (int i = 0; i < NODES; i++) {
        record->ranks[i].node = i;
        record->ranks[i].local_rank = 0;
        PUT(record->ranks[i].host, "n%d.site", i + 1);
    }
}

// Frees both.
static void check_tree(struct topology *topology, struct record *record, bool is_known)
{
    topology_record(topology, record);
    REQUIRE((record->switch_count > 0) == is_known);
    for (int i = 0; i < record->switch_count; i++) {
        int above = i - 1;
        while (above > record->switches[i].parent)
            above = record->switches[above].parent;
        REQUIRE(above == record->switches[i].parent && record->switches[i].name[0]);
        bool has_nodes = false;
        for (int rank = 0; rank < NODES; rank++)
            has_nodes |= record->ranks[rank].leaf == i;
        REQUIRE(has_nodes != (i + 1 < record->switch_count && record->switches[i + 1].parent == i));
    }
    for (int rank = 1; rank < NODES; rank++)
        REQUIRE((record_tier(record, 0, rank) > 0) == is_known);
    topology_free(topology);
    record_free(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct record record;
    struct topology topology = {0};
    struct text problem = {0};
    start_job(&record);
    bool is_read = topology_read(&topology, "topology.conf", (const char *)data, size, &problem) &&
                   topology_find_nodes(&topology, &record, &problem);
    fuzz_check_complaint(is_read, &problem);
    check_tree(&topology, &record, is_read);

    char addresses[NODES][STRIDE] = {0}, *text = fuzz_string(data, size), *rest = text;
    for (int node = 0; rest && node < NODES; node++)
        PUT(addresses[node], "%s", strsep(&rest, "\n"));
    free(text);
    start_job(&record);
    topology_from_addresses(&topology, &record, addresses[0], STRIDE);
    check_tree(&topology, &record, record.note_count == 0);
    return 0;
}
