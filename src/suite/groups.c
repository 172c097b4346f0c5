#include "suite/groups.h"

#include "judge/groups.h"
#include "suite/rows.h"
#include "suite/trace.h"

#include <stdlib.h>

enum { SMALLEST_JUDGED_BYTES = 1 << 20 };

void groups_compare(struct session *session, const struct trial *largest)
{
    struct trial trial = *largest;
    trial.seed = session_next_seed(session);
    int64_t bytes = row_key(session, &trial).bytes;
    const char *obstacle = session->device_sharers > 1     ? "ranks share devices"
                           : bytes < SMALLEST_JUDGED_BYTES ? "the sweep ends below 1 MiB"
                                                           : NULL;
    struct group_reading mine = {.group = rows_group_of(session, session->job->rank)};
    struct outcome outcome = {.minds_cpu = true};
    for (int sample = 0; sample < GROUP_SAMPLES && !obstacle && !session->stop_signal; sample++) {
        outcome.seconds = outcome.cpu_wait = 0;
        measure_batch(session, &trial, 1, TIMED, &outcome);
        mine.seconds[sample] = outcome.seconds;
        mine.cpu_wait[sample] = outcome.cpu_wait;
    }
    struct group_reading *all = job_gather(session->job, &mine, sizeof mine);
    struct record *record = session->stop_signal ? NULL : session_edit(session);
    if (record) {
        if (obstacle)
            record_add_note(record, TEST_BANDWIDTH, "The groups are not compared: %s.", obstacle);
        else
            judge_groups(record, all, bytes, session->options->tolerance_percent / 100,
                         !session_is_on_device(session));
        session_commit(session, false);
    }
    free(all);
    trace_if_wrong(session, &trial, &outcome);
}
