// Causes that look like a hang, an error or a dead link from every other rank. Once one of them is
// known, nothing else can be judged.
#include "hang/judge/diagnosis.h"

// Up to the rank, which is the subject of what follows.
static struct new_finding start_with(const struct diagnosis *diagnosis, enum finding_id id,
                                     const struct rank_state *where, int rank)
{
    struct new_finding finding = finding_start(id, where->test);
    text_add(&finding.message, "The job stopped in ");
    diagnosis_add_location(&finding.message, where);
    text_add(&finding.message, ", since ");
    record_name_rank(diagnosis->record, &finding.message, rank);
    return finding;
}

static bool judge_loss(struct diagnosis *diagnosis)
{
    const struct loss *loss = diagnosis->job_state->loss;
    if (!loss)
        return false;
    struct rank_record *lost = &diagnosis->record->ranks[loss->rank];
    if (!lost->host[0])
        PUT(lost->host, "%s", loss->host);
    struct rank_state where = *diagnosis->example;
    where.subject[0] = '\0'; // the lost rank's may have been another
    struct new_finding finding = start_with(diagnosis, FINDING_LOST_RANK, &where, loss->rank);
    finding_blame(&finding, loss->rank);
    if (loss->signal[0]) {
        text_add(&finding.message, " crashed with %s.", loss->signal);
        text_add(&finding.remedy, "Read its backtrace on standard error, which shows the library "
                                  "that it was in, and look at dmesg on its node.");
    } else {
        text_add(&finding.message, " died without a crash report. Most likely it got SIGKILL, or a "
                                   "library ended the process.");
    }
    record_add_finding(diagnosis->record, &finding);
    return true;
}

static bool judge_files(struct diagnosis *diagnosis)
{
    for (int rank = 0; rank < diagnosis->size; rank++) {
        const struct rank_state *state = &diagnosis->states[rank];
        if (state->error.origin != ERROR_FILES)
            continue;
        struct new_finding finding = start_with(diagnosis, FINDING_FILE_LIMIT, state, rank);
        text_add(&finding.message, " ran out of file descriptors: %s.", state->error.message);
        text_add(&finding.remedy, "%s", FILE_LIMIT_REMEDY);
        record_add_finding(diagnosis->record, &finding);
        return true;
    }
    return false;
}

static bool judge_slow_reports(struct diagnosis *diagnosis)
{
    for (int rank = 0; !has_error(diagnosis->example) && rank < diagnosis->size; rank++) {
        if (!diagnosis->states[rank].is_writing)
            continue;
        PUT(diagnosis->record->output_error,
            "Writing the reports held the job up for longer than --timeout. No node is at fault: "
            "write them to a faster file system, or raise --timeout.");
        return true;
    }
    return false;
}

bool judge_known_causes(struct diagnosis *diagnosis)
{
    return judge_loss(diagnosis) || judge_files(diagnosis) || judge_slow_reports(diagnosis);
}
