#include "topology/learn.h"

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

static void learn_from_slurm(struct topology *topology, struct session *session)
{
    const char *address = getenv("SLURM_TOPOLOGY_ADDR");
    const char *pattern = getenv("SLURM_TOPOLOGY_ADDR_PATTERN");
    char mine[LONGEST_ADDRESS] = "";
    if (address && (pattern ? strchr(pattern, '.') : strchr(address, '.'))) // else it is flat
        PUT(mine, "%s %s", pattern ? pattern : "", address);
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

void topology_check_file(const char *path, struct text *complaint)
{
    struct input_file file;
    struct topology topology = {0};
    if (input_file_load(&file, path, TOPOLOGY_MAX_BYTES, complaint))
        (void)topology_read(&topology, path, file.bytes, file.size, complaint);
    topology_free(&topology);
    input_file_free(&file);
}
