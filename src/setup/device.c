#include "setup/setup.h"

#include <unistd.h>

void candidate_survey(struct candidate *candidate, const struct backend_kind *kind)
{
    *candidate = (struct candidate){.kind = kind};
    candidate->memory = kind->vendor->load_memory(&candidate->survey);
    if (candidate->memory && candidate->memory->survey)
        candidate->memory->survey(&candidate->survey);
    text_make_printable(candidate->survey.obstacle.cause);
}

bool candidate_suits_node(const struct candidate *candidate)
{
    const struct vendor *vendor = candidate->kind->vendor;
    return !vendor->pci_id || candidate->survey.is_installed ||
           pci_accelerator_count(vendor->pci_id, vendor->is_accelerator) > 0 ||
           (vendor->device_file && access(vendor->device_file, F_OK) == 0);
}

void candidate_assign(const struct candidate *candidate, struct assignment assignment, int position,
                      struct facts *facts)
{
    const struct device_survey *seen = &candidate->survey;
    facts->needs_device = !candidate->memory || candidate->memory->is_device;
    facts->assignment = assignment;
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

void probe_nics(const struct settings *settings, struct machine *machine)
{
    struct text ignored = {0};
    text_add(&ignored, ".");
    for (const struct vendor *const *vendor = vendors; *vendor; vendor++)
        if ((*vendor)->own_ports)
            text_add(&ignored, ",%s", (*vendor)->own_ports);
    probe_network(settings, ignored.chars, machine);
    text_free(&ignored);
}
