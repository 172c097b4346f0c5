#include "run/nccl_setup.h"

#include "base/lock.h"
#include "measure/collective.h"
#include "run/checkup.h"
#include "vendor/nvidia/nccl/library.h"

#include <stdlib.h>

// They would no longer run as they do in training.
static bool times_sends_and_receives(const struct options *options)
{
    for (int i = 0; i < collective_count; i++)
        if (is_chosen(options->collectives, i) && collectives[i]->compose)
            return is_chosen(options->tests, TEST_BANDWIDTH);
    return false;
}

static bool is_set_anywhere(struct run *run, const char *variable)
{
    return job_any(&run->job, settings_get(&run->checkup->settings, variable) != NULL);
}

// An older NCCL takes these only for the whole process, and not for the rails' communicators alone.
static void widen_network_pairs(struct run *run)
{
    static const char PER_PEER[] = "NCCL_NCHANNELS_PER_NET_PEER",
                      IN_ALL[] = "NCCL_MIN_P2P_NCHANNELS";
    if (!is_chosen(run->options.tests, TEST_LINKS) || run->job.node_count == 1 ||
        is_set_anywhere(run, PER_PEER) || is_set_anywhere(run, IN_ALL) || run->is_library ||
        run->backend.transport->version >= NCCL_VERSION(2, 28, 3) ||
        times_sends_and_receives(&run->options))
        return;
    struct label channels = label_count(RAIL_CHANNELS);
    session_require(
        &run->session,
        (setenv(PER_PEER, channels.chars, 1) == 0 && setenv(IN_ALL, channels.chars, 1) == 0) ||
            error_set(&run->backend.error, ERROR_LIBRARY, "%s cannot be set", PER_PEER));
    session_note(&run->session, TEST_LINKS,
                 "%s=%d was set, and %s likewise, so that one pair can fill its link.", PER_PEER,
                 RAIL_CHANNELS, IN_ALL);
}

void nccl_setup_before_connect(struct run *run)
{
    int version = run->backend.transport->version;
    widen_network_pairs(run);
    if (version < NCCL_VERSION(2, 22, 0) && !run->is_library)
        log_tap_hide_banner();
    if (version < NCCL_VERSION(2, 24, 0))
        return;
    struct nccl_ras ras = nccl_ras_prepare(&run->checkup->settings, !run->is_library);
    lock(&run->reports.shared.lock);
    run->ras = ras;
    unlock(&run->reports.shared.lock);
}

// That variable takes the place of every unique id, so it can serve only one communicator at a
// time.
void nccl_setup_after_connect(struct run *run)
{
    static const char VARIABLE[] = "NCCL_COMM_ID";
    run->session.has_one_address = is_set_anywhere(run, VARIABLE) &&
                                   job_any(&run->job, run->is_library || unsetenv(VARIABLE) != 0);
}
