#include "run/nccl_channels.h"

#include "run/checkup.h"
#include "suite/collective.h"

#include <stdlib.h>

static const char VARIABLE[] = "NCCL_NCHANNELS_PER_NET_PEER";
static const char CHANNELS[] = "8"; // NCCL counts on 14 GB/s for each, so this fills 800 Gbit/s

// The variable holds for the whole process, so these would no longer run as they do in training.
static bool times_sends_and_receives(const struct options *options)
{
    for (int i = 0; i < collective_count; i++)
        if (is_chosen(options->collectives, i) && collectives[i]->compose)
            return is_chosen(options->tests, TEST_BANDWIDTH);
    return false;
}

void nccl_channels_widen(struct run *run)
{
    if (!is_chosen(run->options.tests, TEST_LINKS) || run->job.node_count == 1 ||
        job_any(&run->job, settings_get(&run->checkup->settings, VARIABLE) != NULL))
        return;
    bool may_set = !run->is_library && !times_sends_and_receives(&run->options);
    if (may_set && setenv(VARIABLE, CHANNELS, 1) != 0)
        session_require(&run->session, error_set(&run->backend.error, ERROR_LIBRARY,
                                                 "%s cannot be set", VARIABLE));
    struct record *record = session_edit(&run->session);
    if (!record)
        return;
    record->links_on_few_channels = !may_set;
    record_add_note(record, TEST_LINKS,
                    may_set ? "%s=%s was set, so that one pair can fill its link."
                            : "Without %s=%s, one pair may not fill its link, and a slow link "
                              "can then pass.",
                    VARIABLE, CHANNELS);
    session_commit(&run->session, false);
}
