#include "topology/learn.h"

#include <sys/stat.h>

enum { LONGEST_ADDRESS = 4096 }; // one that is cut no longer ends in its node's name

static void learn_from_file(struct topology *topology, struct session *session, const char *path,
                            struct text *complaint)
{
    struct input_file file;
    if (shared_file_load(session, NONE, path, TOPOLOGY_MAX_BYTES, TO_RECORDERS, &file, complaint) &&
        job_keeps_record(session->job) &&
        topology_read(topology, path, file.bytes, file.size, complaint)) {
        (void)topology_find_nodes(topology, session_edit(session), complaint);
        session_commit(session, false);
    }
    input_file_free(&file);
}

void topology_own_address(char *address, size_t size)
{
    const char *given = getenv("SLURM_TOPOLOGY_ADDR");
    const char *pattern = getenv("SLURM_TOPOLOGY_ADDR_PATTERN");
    address[0] = '\0';
    if (given && strchr(pattern ? pattern : given, '.'))
        text_put(address, size, "%s %s", pattern ? pattern : "", given);
}

static void learn_from_slurm(struct topology *topology, struct session *session)
{
    char mine[LONGEST_ADDRESS] = "";
    topology_own_address(mine, sizeof mine);
    double longest = (double)strlen(mine);
    job_max(session->job, &longest, 1);
    if (longest == 0)
        return;
    size_t stride = (size_t)longest + 1;
    const char *addresses = session_gather(session, mine, stride);
    struct record *record = session_edit(session);
    if (record) {
        topology_from_addresses(topology, record, addresses, stride);
        session_commit(session, false);
    }
}

void topology_learn(struct topology *topology, struct session *session, struct text *complaint)
{
    if (session->options->topology)
        learn_from_file(topology, session, session->options->topology, complaint);
    else
        learn_from_slurm(topology, session);
}

void topology_learn_late(struct record *record, const char *path, const struct rank_state *states)
{
    if (record->switch_count > 0 || record->set_up || record->ranks[0].node == NONE)
        return;
    struct topology topology = {0};
    struct input_file file = {0};
    struct text ignored = {0}; // the stop is what there is to report
    struct stat status;
    bool has_addresses = !path;
    for (int rank = 0; rank < record->rank_count; rank++)
        has_addresses &= record->ranks[rank].local_rank != 0 || states[rank].switches[0];
    if (has_addresses)
        topology_from_addresses(&topology, record, states->switches, sizeof *states);
    // A pipe may have been read already, or never end.
    else if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
             input_file_read(&file, path, TOPOLOGY_MAX_BYTES) &&
             topology_read(&topology, path, file.bytes, file.size, &ignored))
        (void)topology_find_nodes(&topology, record, &ignored);
    if (topology.leaf_of)
        topology_record(&topology, record);
    topology_free(&topology);
    input_file_free(&file);
    text_free(&ignored);
}

void topology_check_file(const char *path, struct text *complaint)
{
    struct input_file file;
    struct topology topology = {0};
    if (input_file_load(&file, path, TOPOLOGY_MAX_BYTES, complaint))
        (void)topology_read(&topology, path, file.bytes, file.size, complaint);
    topology_free(&topology);
    input_file_free(&file);
}
