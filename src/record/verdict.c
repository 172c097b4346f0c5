#include "record/verdict.h"

#include "base/alloc.h"

static const enum exit_code PRECEDENCE[] = {EXIT_USAGE, EXIT_WRONG, EXIT_HANG,       EXIT_ERROR,
                                            EXIT_SETUP, EXIT_SLOW,  EXIT_INTERRUPTED};

// Waived or not, these leave the later checks unmade.
static bool were_checks_cut_short(const struct record *record)
{
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].id == FINDING_NO_DEVICE ||
            record->findings[i].id == FINDING_OPTION_MISMATCH)
            return true;
    return false;
}

bool judge_anything_ran(const struct record *record)
{
    for (int i = 0; i < record->result_count; i++)
        if (record->results[i].status != RESULT_SKIPPED)
            return true;
    for (int i = 0; i < record->workload_count; i++)
        if (record->workloads[i].status != RESULT_SKIPPED)
            return true;
    return record->link_count > 0 ||
           (record->command == COMMAND_DOCTOR && record->set_up && !were_checks_cut_short(record));
}

static enum exit_code exit_code_of(const struct record *record)
{
    bool applies[EXIT_INTERRUPTED + 1] = {false};
    applies[EXIT_USAGE] = record->usage_error[0] != '\0';
    applies[EXIT_ERROR] = record->output_error[0] != '\0';
    applies[EXIT_INTERRUPTED] = !record->finished;
    applies[EXIT_SETUP] = record->finished && !judge_anything_ran(record);
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_FAIL)
            applies[finding_exit_codes[record->findings[i].id]] = true;
    for (size_t i = 0; i < COUNT_OF(PRECEDENCE); i++)
        if (applies[PRECEDENCE[i]])
            return PRECEDENCE[i];
    return EXIT_PASS;
}

static void mark_ranks(struct record *record)
{
    // A rank is cleared only by a whole run in which every failure was pinned on someone else.
    bool clears_the_rest = record->finished && judge_anything_ran(record);
    for (int i = 0; i < record->finding_count; i++)
        if (record->findings[i].severity == SEVERITY_FAIL && record->findings[i].rank_count == 0 &&
            finding_exit_codes[record->findings[i].id] != EXIT_SETUP)
            clears_the_rest = false;
    for (int rank = 0; rank < record->rank_count; rank++)
        record->ranks[rank].status = clears_the_rest ? RANK_OK : RANK_UNKNOWN;

    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        bool convicts = finding->severity == SEVERITY_FAIL && !finding->names_a_path;
        for (int k = 0; finding->severity != SEVERITY_INFO && k < finding->rank_count; k++) {
            int *status = &record->ranks[finding->ranks[k]].status;
            *status = convicts || *status == RANK_FAULTY ? RANK_FAULTY : RANK_SUSPECT;
        }
    }
}

void judge_verdict(struct record *record)
{
    record->exit_code = (int)exit_code_of(record);
    record->verdict = record->exit_code == EXIT_PASS          ? VERDICT_PASS
                      : record->exit_code == EXIT_INTERRUPTED ? VERDICT_INCOMPLETE
                                                              : VERDICT_FAIL;
    mark_ranks(record);
}
