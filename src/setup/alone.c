#include "setup/setup.h"

#include "base/lock.h"

#include <errno.h>
#include <string.h>

enum { RANKS_ON_A_HOST = 2 };

// What came of trying one back end on the first device.
struct attempt {
    struct candidate candidate;
    struct facts facts;
    char library[96];
};

static void try_backend(struct attempt *attempt)
{
    // MPI's transport cannot be opened without starting MPI.
    bool with_library = !attempt->candidate.kind->transport->uses_mpi_network;
    struct backend backend = {0};
    if (attempt->facts.device.is_present &&
        candidate_open(&attempt->candidate, &backend, with_library, &attempt->facts) &&
        with_library)
        PUT(attempt->library, "%s", backend.transport->library);
    (void)backend_close(&backend); // it has told what it can
}

static void list_backend(const struct attempt *attempt, struct record *record)
{
    const struct backend_kind *kind = attempt->candidate.kind;
    int count = attempt->candidate.survey.count;
    struct text words = {0};
    if (attempt->facts.obstacle.cause[0])
        text_add(&words, "cannot be used: %s", attempt->facts.obstacle.cause);
    else if (count == 0)
        text_add(&words, "loads: %s on host memory", record->mpi_library);
    else if (kind->transport->uses_mpi_network)
        text_add(&words,
                 "loads, and needs an MPI that takes %s memory, which only a launch can show",
                 kind->vendor->rules->terms->device);
    else
        text_add(&words, "loads: %s on %d device%s", attempt->library, count, plural(count));
    char name[NAME_BYTES];
    PUT(name, "back end %s", kind->name);
    record_add_inventory(record, name, words.chars, NULL, 0);
    text_free(&words);
}

static void probe_before_opening(struct setup *setup, struct assignment assignment, int count)
{
    const struct device_survey *survey = &setup->choice.survey;
    candidate_assign(&setup->choice, assignment, NONE, &setup->mine);
    setup_probe_node(setup);
    setup->mine.machine.local_size = survey->count > 0 ? survey->count : RANKS_ON_A_HOST;
    setup->all = NEW_ARRAY(struct facts, count);
    for (int i = 0; i < count; i++) {
        struct facts *facts = &setup->all[i];
        *facts = setup->mine;
        if (i < survey->count)
            facts->device = survey->devices[i];
        setup_probe_vendor(setup, CHECK_BEFORE_OPENING, facts);
        probe_locality(facts->device.bus_id, i, &facts->machine);
    }
}

static void probe_after_opening(struct setup *setup, const struct attempt *choice, int count)
{
    for (struct facts *facts = setup->all; facts < END_OF(setup->all, count); facts++) {
        // Opening the first device may have told more of its name, which holds for its like.
        if (strcmp(facts->device.name, setup->choice.survey.devices[0].name) == 0)
            PUT(facts->device.name, "%s", choice->facts.device.name);
        probe_software(setup->choice.kind->library, choice->library[0] ? choice->library : NULL,
                       facts);
        setup_probe_vendor(setup, CHECK_AFTER_OPENING, facts);
    }
}

static void judge_node(struct setup *setup, const struct attempt *choice, int count,
                       struct record *record)
{
    PUT(record->library, "%s", choice->library);
    record->nodes = 1;
    for (int rank = 0; rank < count; rank++) {
        record->ranks[rank].node = 0;
        record->ranks[rank].local_rank = rank;
    }
    struct doctor doctor = setup_doctor(setup, record);
    doctor.is_alone = true;
    if (rules_check(&doctor, CHECK_BEFORE_OPENING)) {
        setup->all[0].obstacle = choice->facts.obstacle;
        if (rules_check(&doctor, CHECK_AFTER_OPENING))
            rules_check(&doctor, CHECK_AFTER_CONNECTING);
    }
    record->set_up = true;
}

bool setup_check_alone(struct setup *setup)
{
    int kinds = 0, asked = setup->session->options->backend;
    while (backend_kind_at(kinds))
        kinds++;
    struct attempt *attempts = NEW_ARRAY(struct attempt, kinds), *choice = attempts;
    for (int i = kinds - 1; i >= 0; i--) {
        const struct backend_kind *kind = backend_kind_at(i);
        struct candidate *candidate = &attempts[i].candidate;
        candidate_survey(candidate, kind);
        int seen = candidate->survey.count;
        candidate_assign(candidate, (struct assignment){.visible = seen}, seen ? 0 : NONE,
                         &attempts[i].facts);
        if (asked == BACKEND_AUTO
                ? kind == kind->vendor->backends && candidate_suits_node(candidate)
                : i == asked - 1)
            choice = &attempts[i];
    }
    setup->choice = choice->candidate;
    setup_record_choice(setup);
    int count = choice->candidate.survey.count > 0 ? choice->candidate.survey.count : 1;
    probe_before_opening(setup, choice->facts.assignment, count);
    for (int i = 0; i < kinds; i++)
        try_backend(&attempts[i]);
    probe_after_opening(setup, choice, count);

    struct shared_record *shared = setup->session->shared;
    lock(&shared->lock);
    rules_record_ranks(setup->all, count, &shared->record);
    for (int i = 0; i < kinds; i++)
        list_backend(&attempts[i], &shared->record);
    judge_node(setup, choice, count, &shared->record);
    unlock(&shared->lock);
    bool can_launch = !choice->facts.obstacle.cause[0];
    free(attempts);
    return can_launch;
}

bool setup_print_launch_line(const struct setup *setup, FILE *out)
{
    struct text line = {0};
    text_add_shell_word(&line, program_invocation_name);
    text_add(&line, " -g %d", setup->all[0].machine.local_size);
    if (setup->session->options->backend != BACKEND_AUTO)
        text_add(&line, " --backend %s", setup->choice.kind->name);
    bool printed = fprintf(out, "\nTo test this node:\n%s\n", line.chars) > 0 && fflush(out) == 0;
    text_free(&line);
    return printed;
}
