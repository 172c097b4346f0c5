// Whether a stored run can serve as the baseline of another.
#include "limits/baseline.h"

#include "base/sort.h"
#include "record/curves.h"

static bool has_links(const struct record *record)
{
    for (int i = 0; i < record->link_count; i++)
        if (record->links[i].bandwidth_gb_s > 0)
            return true;
    return false;
}

bool baseline_has_figures(const struct record *baseline)
{
    for (int i = 0; i < baseline->result_count; i++)
        if (baseline->results[i].key.test == TEST_BANDWIDTH &&
            row_was_measured(&baseline->results[i]))
            return true;
    return has_links(baseline) || baseline_device_tests(baseline);
}

bool baseline_is_covered(const struct record *baseline, const struct record *record)
{
    bool is_covered = (has_links(record) || !has_links(baseline)) &&
                      !(baseline_device_tests(baseline) & ~baseline_device_tests(record));
    struct curves curves = curves_of(record);
    for (int i = 0; is_covered && i < baseline->result_count; i++) {
        const struct result *old = &baseline->results[i];
        if (old->key.test == TEST_BANDWIDTH && row_was_measured(old))
            is_covered = row_was_measured(curves_row(&curves, &old->key));
    }
    curves_free(&curves);
    return is_covered;
}

static void describe_scale(struct text *text, const struct record *record)
{
    text_add(text, "%d rank%s on %d node%s", record->rank_count, plural(record->rank_count),
             record->nodes, plural(record->nodes));
    if (record->split != SPLIT_NONE)
        text_add(text, ", split by %s", split_names[record->split]);
    if (record->split_size > 0)
        text_add(text, ":%" PRId64, record->split_size);
}

static void describe_backend(struct text *text, const struct record *record)
{
    text_add(text, "the %s back end", record->backend);
}

static void describe_launches(struct text *text, const struct record *record)
{
    text_add(text, "%s", record->graph_launches > 0 ? "CUDA graphs (-G)" : "plain calls");
    text_add(text, "%s", record->loopback ? " through the NICs (--loopback)" : "");
    if (record->registration > 0)
        text_add(text, " on registered buffers (-R %" PRId64 ")", record->registration);
    if (record->aggregation > 1)
        text_add(text, " in groups (-m %" PRId64 ")", record->aggregation);
    text_add(text, "%s", record->blocking > 0 ? " that block (-z 1)" : "");
}

static struct sorted_name *sorted_devices(const struct record *record)
{
    return SORT_NAMES(record->ranks, record->rank_count, struct rank_record, device.name);
}

static void describe_devices(struct text *text, const struct record *record)
{
    struct sorted_name *names = sorted_devices(record);
    for (int first = 0, end = 0; first < record->rank_count; first = end) {
        while (end < record->rank_count && strcmp(names[end].name, names[first].name) == 0)
            end++;
        text_add(text, "%s%d x %s", first ? ", " : "", end - first,
                 names[first].name[0] ? names[first].name : "no device");
    }
    free(names);
}

// Each model must have the same share of both runs.
static bool devices_differ(const struct record *a, const struct record *b)
{
    struct sorted_name *left = sorted_devices(a), *right = sorted_devices(b);
    bool differ = (a->rank_count > 0) != (b->rank_count > 0);
    for (int64_t rank = 0; rank < a->rank_count && !differ; rank++)
        differ = strcmp(left[rank].name, right[rank * b->rank_count / a->rank_count].name) != 0;
    free(left);
    free(right);
    return differ;
}

bool baseline_has_other_nodes(const struct record *baseline, const struct record *record)
{
    if (baseline->nodes == record->nodes || baseline->split != record->split ||
        baseline->split_size != record->split_size ||
        (int64_t)baseline->rank_count * record->nodes !=
            (int64_t)record->rank_count * baseline->nodes)
        return false;
    int *old_rank_of = baseline_match_ranks(record, baseline, BY_HOST);
    bool shares_host = false;
    for (int rank = 0; rank < record->rank_count; rank++)
        shares_host |= old_rank_of[rank] != NONE;
    free(old_rank_of);
    return shares_host;
}

static bool is_like(const struct record *baseline, const struct record *record, bool minds_scale,
                    struct text *why)
{
    const struct record *a = baseline, *b = record;
    const struct {
        const char *name;
        void (*describe)(struct text *, const struct record *);
        bool differs;
    } aspects[] = {
        {"scale", describe_scale,
         minds_scale && (a->rank_count != b->rank_count || a->nodes != b->nodes ||
                         a->split != b->split || a->split_size != b->split_size)},
        {"back end", describe_backend, strcmp(a->backend, b->backend) != 0},
        {"device", describe_devices, devices_differ(a, b) || devices_differ(b, a)},
        {"kind", describe_launches,
         (a->graph_launches > 0) != (b->graph_launches > 0) || a->loopback != b->loopback ||
             a->aggregation != b->aggregation || a->blocking != b->blocking ||
             (a->registration != NONE && a->registration != b->registration)},
    };
    for (size_t i = 0; i < COUNT_OF(aspects); i++) {
        if (!aspects[i].differs)
            continue;
        text_add(why, "the baseline is of another %s: it has ", aspects[i].name);
        aspects[i].describe(why, baseline);
        text_add(why, ", and this run has ");
        aspects[i].describe(why, record);
        return false;
    }
    if (record_devices_are_shared(baseline) && !record_devices_are_shared(record)) {
        text_add(why, "the baseline's ranks shared devices, so its speeds say nothing");
        return false;
    }
    return true;
}

bool baseline_is_like(const struct record *baseline, const struct record *record, struct text *why)
{
    return is_like(baseline, record, true, why);
}

bool baseline_can_serve(const struct record *baseline, const struct record *record,
                        struct text *why)
{
    return is_like(baseline, record, !baseline_has_other_nodes(baseline, record), why);
}
