// What NVML says of each GPU, before the tests and after.
#include "doctor/rules.h"
#include "doctor/topics.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Idling and the ordinary power cap are no trouble.
static const struct {
    uint64_t bit;
    const char *name;
} SLOWDOWNS[] = {
    {0x08, "hardware slowdown"},
    {0x20, "thermal slowdown by software"},
    {0x40, "thermal slowdown by hardware"},
    {0x80, "power brake"},
};

enum figure { LANES, NVLINKS, HAS_NVSWITCH };

struct usual_figures {
    struct sample *samples;
    int count;
};

#define ADD_FAULT(words, ...)                               \
    do {                                                    \
        text_add(words, "%s", (words)->length ? "; " : ""); \
        text_add(words, __VA_ARGS__);                       \
    } while (0)

bool health_is_known(const struct health *health)
{
    return health->is_read &&
           (health->is_lost || health->needs_reset || health->uncorrected_errors != NONE ||
            health->lanes != NONE || health->nvlinks != NONE);
}

// Only GPUs of one model are peers.
static uint64_t kind_of(const struct facts *facts, enum figure figure)
{
    return hash_number(hash_string(0, facts->device.name), figure);
}

static struct usual_figures find_usual_figures(const struct doctor *doctor)
{
    struct usual_figures usual = {NEW_ARRAY(struct sample, 3 * doctor->record->rank_count)};
    for (int rank = 0; rank < doctor->record->rank_count; rank++) {
        const struct facts *facts = &doctor->facts[rank];
        const int values[] = {[LANES] = facts->health.lanes,
                              [NVLINKS] = facts->health.nvlinks,
                              [HAS_NVSWITCH] = facts->health.has_nvswitch};
        for (int figure = LANES; facts->health.is_read && figure <= HAS_NVSWITCH; figure++)
            if (values[figure] != NONE)
                usual.samples[usual.count++] =
                    (struct sample){kind_of(facts, figure), values[figure]};
    }
    usual.count = samples_reduce(usual.samples, usual.count);
    return usual;
}

static double usual_figure(const struct doctor *doctor, int rank, enum figure figure)
{
    const struct usual_figures *usual = doctor->subject;
    return samples_usual(usual->samples, usual->count, kind_of(&doctor->facts[rank], figure));
}

// A slot may be narrower than its neighbours by design.
static bool lacks_lanes(const struct doctor *doctor, int rank)
{
    const struct health *health = &doctor->facts[rank].health;
    return health->lanes != NONE && health->lanes < health->most_lanes &&
           health->lanes < usual_figure(doctor, rank, LANES);
}

static bool lacks_nvlinks(const struct doctor *doctor, int rank)
{
    int nvlinks = doctor->facts[rank].health.nvlinks;
    return nvlinks != NONE && nvlinks < usual_figure(doctor, rank, NVLINKS);
}

// Bridges join cards in pairs, so one may be left without. On a baseboard every GPU is linked.
static bool may_be_unbridged(const struct doctor *doctor, int rank)
{
    const char *name = doctor->facts[rank].device.name;
    bool is_on_baseboard =
        usual_figure(doctor, rank, HAS_NVSWITCH) > 0 || strstr(name, "SXM") || strstr(name, "HBM");
    return doctor->facts[rank].health.nvlinks == 0 &&
           (!is_on_baseboard || strcasestr(name, "PCIe"));
}

static void broken(const struct doctor *doctor, int rank, struct text *words)
{
    const struct health *health = &doctor->facts[rank].health;
    if (!health->is_read)
        return;
    if (health->is_lost)
        ADD_FAULT(words, "it has fallen off the bus");
    if (health->needs_reset)
        ADD_FAULT(words, "it cannot be used until it is reset (nvidia-smi -r)");
    if (health->remap_failed > 0)
        ADD_FAULT(words, "a row of its memory could not be remapped");
    if (lacks_lanes(doctor, rank))
        ADD_FAULT(words, "its PCIe link is x%d, and its peers' x%g", health->lanes,
                  usual_figure(doctor, rank, LANES));
    if (lacks_nvlinks(doctor, rank) && !may_be_unbridged(doctor, rank))
        ADD_FAULT(words, "it has %d active NVLinks, and its peers %g", health->nvlinks,
                  usual_figure(doctor, rank, NVLINKS));
}

static void add_slowdowns(uint64_t reasons, struct text *words)
{
    for (size_t i = 0; i < COUNT_OF(SLOWDOWNS); i++)
        if (reasons & SLOWDOWNS[i].bit)
            ADD_FAULT(words, "%s", SLOWDOWNS[i].name);
}

static void ailing(const struct doctor *doctor, int rank, struct text *words)
{
    const struct health *health = &doctor->facts[rank].health;
    if (!health->is_read)
        return;
    if (health->uncorrected_errors > 0)
        ADD_FAULT(words, "%" PRId64 " uncorrected ECC error%s before this run",
                  health->uncorrected_errors, plural(health->uncorrected_errors));
    if (health->remap_pending > 0)
        ADD_FAULT(words, "a row remap is pending");
    if (health->lanes != NONE && health->lanes < health->most_lanes && !lacks_lanes(doctor, rank))
        ADD_FAULT(words, "its PCIe link is x%d, and could be x%d", health->lanes,
                  health->most_lanes);
    // As in a virtual machine, which shows no slot.
    if (health->lanes != NONE && health->most_lanes == NONE &&
        health->lanes < usual_figure(doctor, rank, LANES))
        ADD_FAULT(words, "its PCIe link is x%d and its peers' x%g, unless its slot is that narrow",
                  health->lanes, usual_figure(doctor, rank, LANES));
    if (lacks_nvlinks(doctor, rank) && may_be_unbridged(doctor, rank))
        ADD_FAULT(words, "it has no active NVLink and its peers %g, unless it has no bridge",
                  usual_figure(doctor, rank, NVLINKS));
    add_slowdowns(health->clock_reasons, words);
}

static void name_the_gpu(const struct doctor *doctor, int rank, struct text *remedy)
{
    text_add(remedy, " On %s: nvidia-smi -q -i %s", doctor->facts[rank].host,
             doctor->facts[rank].device.bus_id);
}

static const char SERVICE[] =
    "Drain the node, and have the GPU reseated or replaced if a reset does not cure it.";
static const char WATCH[] = "Reset the GPU (nvidia-smi -r) for ECC errors and remaps. Check its "
                            "cooling and power for a slowdown, and its slot for lanes.";

void check_health(const struct doctor *doctor)
{
    static const struct check CHECKS[] = {
        {FINDING_DEVICE_HEALTH, SEVERITY_FAIL, broken, "A GPU is faulty.", SERVICE, name_the_gpu},
        {FINDING_DEVICE_HEALTH, SEVERITY_WARN, ailing, "A GPU shows signs of trouble.", WATCH,
         name_the_gpu},
    };
    struct usual_figures usual = find_usual_figures(doctor);
    struct doctor about = doctor_about(doctor, &usual);
    doctor_apply(&about, CHECKS, COUNT_OF(CHECKS));
    free(usual.samples);
}

static bool has_grown(int64_t before, int64_t after)
{
    return before != NONE && after != NONE && after > before;
}

void health_name_new_faults(const struct health *before, const struct health *after,
                            struct text *words)
{
    if (!before->is_read || !after->is_read)
        return;
    if (after->is_lost && !before->is_lost)
        ADD_FAULT(words, "it fell off the bus");
    if (after->needs_reset && !before->needs_reset)
        ADD_FAULT(words, "it cannot be used until it is reset (nvidia-smi -r)");
    int64_t errors = after->uncorrected_errors - before->uncorrected_errors;
    if (has_grown(before->uncorrected_errors, after->uncorrected_errors))
        ADD_FAULT(words, "%" PRId64 " new uncorrected ECC error%s", errors, plural(errors));
    if (has_grown(before->remap_failed, after->remap_failed))
        ADD_FAULT(words, "a row of its memory could not be remapped");
    if (has_grown(after->lanes, before->lanes))
        ADD_FAULT(words, "its PCIe link went from x%d to x%d", before->lanes, after->lanes);
    if (has_grown(after->nvlinks, before->nvlinks))
        ADD_FAULT(words, "its active NVLinks went from %d to %d", before->nvlinks, after->nvlinks);
}

static void newly_broken(const struct doctor *doctor, int rank, struct text *words)
{
    health_name_new_faults(&doctor->facts[rank].health, &doctor->facts[rank].health_after, words);
}

static void newly_ailing(const struct doctor *doctor, int rank, struct text *words)
{
    const struct health *before = &doctor->facts[rank].health,
                        *after = &doctor->facts[rank].health_after;
    if (!before->is_read || !after->is_read)
        return;
    if (has_grown(before->remap_pending, after->remap_pending))
        ADD_FAULT(words, "a row remap is now pending");
    add_slowdowns(after->clock_reasons & ~before->clock_reasons, words);
}

void check_health_after_tests(const struct doctor *doctor)
{
    static const struct check CHECKS[] = {
        {FINDING_DEVICE_HEALTH, SEVERITY_FAIL, newly_broken, "A GPU failed during the tests.",
         SERVICE, name_the_gpu},
        {FINDING_DEVICE_HEALTH, SEVERITY_WARN, newly_ailing,
         "A GPU showed signs of trouble under load.", WATCH, name_the_gpu},
    };
    doctor_apply(doctor, CHECKS, COUNT_OF(CHECKS));
}
