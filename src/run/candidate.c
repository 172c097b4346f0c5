#include "run/candidate.h"

#include "backend/pci.h"
#include "base/lock.h"

#include <unistd.h>

void candidate_survey(struct candidate *candidate, const struct backend_kind *kind)
{
    *candidate = (struct candidate){.kind = kind};
    candidate->memory = kind->load_memory(&candidate->survey);
    if (candidate->memory && candidate->memory->survey)
        candidate->memory->survey(&candidate->survey);
    text_make_printable(candidate->survey.obstacle.cause);
}

bool candidate_is_on_this_node(const struct candidate *candidate)
{
    const struct backend_kind *kind = candidate->kind;
    return candidate->survey.is_installed || pci_accelerator_count(kind->pci_vendor) > 0 ||
           (kind->device_file && access(kind->device_file, F_OK) == 0);
}

void candidate_seat(const struct candidate *candidate, struct seat seat, int position,
                    struct facts *facts)
{
    const struct device_survey *seen = &candidate->survey;
    facts->needs_device = !candidate->memory || candidate->memory->is_device;
    facts->seat = seat;
    PUT(facts->visibility, "%s", seen->visibility);
    if (position != NONE)
        facts->device = seen->devices[position];
    if (facts->needs_device && seen->count == 0)
        facts->obstacle = seen->obstacle;
}

bool candidate_open(const struct candidate *candidate, struct backend *backend, bool with_library,
                    struct facts *facts)
{
    const struct memory_ops *memory = candidate->memory;
    const struct transport_ops *transport = candidate->kind->transport;
    const char *remedy = memory->open_remedy;
    backend->memory = memory->open(facts->device.index, &backend->error);
    if (backend->memory && backend_wait(backend, NULL) &&
        (!memory->identify || memory->identify(backend->memory, &facts->device))) {
        if (!with_library)
            return true;
        backend->transport = transport->open(backend->memory, &backend->error);
        remedy = transport->load_remedy;
    }
    if (backend->transport)
        return true;
    PUT(facts->obstacle.cause, "%s", backend->error.message);
    PUT(facts->obstacle.remedy, "%s", remedy ? remedy : "");
    text_make_printable(facts->obstacle.cause);
    return false;
}

void candidate_record(const struct candidate *candidate, struct run *run)
{
    struct shared_record *shared = &run->reports.shared;
    struct record *record = &shared->record;
    lock(&shared->lock);
    run->backend.kind = candidate->kind;
    record->terms = candidate->kind->terms ? candidate->kind->terms : &host_terms;
    PUT(record->backend, "%s", candidate->kind->name);
    PUT(record->memory, "%s", candidate->memory ? candidate->memory->name : "");
    if (run->backend.transport)
        PUT(record->library, "%s", run->backend.transport->library);
    if (run->options.backend == BACKEND_AUTO && !candidate->kind->pci_vendor)
        PUT(record->backend_reason, "no accelerator was found");
    unlock(&shared->lock);
}
