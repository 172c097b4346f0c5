#include "measure/mismatches.h"

#include <stdlib.h>

void mismatches_record(struct session *session, const char *subject, const struct mismatch *mine)
{
    if (session->is_tracing)
        return;
    struct mismatch *all = job_gather(session->job, mine, sizeof *mine);
    struct record *record = session_edit(session);
    if (record) {
        bool is_first = session->wrong_case.batches == 0;
        wrong_case_observe(&session->wrong_case, record, session->test, subject, all);
        wrong_case_judge(&session->wrong_case, record);
        session_commit(session, is_first);
    }
    free(all);
}
