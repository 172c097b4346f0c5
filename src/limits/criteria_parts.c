// Pass marks that each link between nodes, or each device, must meet by itself.
#include "limits/criteria.h"

#include "limits/marks.h"

// One link or device beside a row's limits.
struct part {
    struct mark mark;
    const struct link *link; // NULL for a device
    int rank;                // of a device
};

// NULL unless it is known before the run that no part will have a figure.
static const char *why_unmeasurable(const struct criterion *row, const struct record *record)
{
    if (row->test == TEST_LINKS && !record_uses_nics(record))
        return "the run has one node";
    if (row->test != TEST_LINKS && !record_has_devices(record))
        return "the run has no device";
    return record->tests[row->test] == TEST_NOT_ASKED ? "--tests leaves its test out" : NULL;
}

bool part_criteria_are_measurable(const struct criteria *criteria, const struct record *record,
                                  const struct teams *teams, struct text *why)
{
    for (const struct criterion *row = criteria->rows;
         row < END_OF(criteria->rows, criteria->count); row++) {
        bool fits = row->test != TEST_BANDWIDTH && part_criterion_fits(row, record, teams);
        const char *cause = fits ? why_unmeasurable(row, record) : NULL;
        if (cause)
            return text_complain(why,
                                 "%s:%d: the %s mark cannot be measured, since %s; remove the row, "
                                 "or restrict it by nodes or device",
                                 criteria->name, row->line, row->collective, cause);
    }
    return true;
}

static double nic_gb_s(const struct rank_record *rank)
{
    return rank->nic.is_present && rank->nic.gbit_s > 0 ? rank->nic.gbit_s / 8 : NAN;
}

// Unlike fmin(), it is NaN if either is.
static double lesser_known(double a, double b)
{
    return isnan(a) || a < b ? a : b;
}

// These two return false if the row does not apply to the part.

static bool take_link(struct part *part, const struct criterion *row, const struct record *record,
                      int index)
{
    const struct link *link = part->link = &record->links[index];
    const struct rank_record *from = &record->ranks[link->ranks[0]],
                             *to = &record->ranks[link->ranks[1]];
    part->mark.busbw_gb_s = link->bandwidth_gb_s;
    part->mark.time_us = link->latency_us;
    if (!isnan(row->min_nic_percent))
        part->mark.min_busbw_gb_s =
            lesser_known(nic_gb_s(from), nic_gb_s(to)) * row->min_nic_percent / 100;
    // A dead link has its own finding, and one inside an NVLink domain says nothing of a NIC.
    bool applies = record->loopback || (link->scope == SCOPE_INTER_NODE &&
                                        (link->tier != 0 || isnan(row->min_nic_percent)));
    return applies && link->status != LINK_DEAD && criterion_names_device(row, from->device.name) &&
           criterion_names_device(row, to->device.name);
}

static bool take_device(struct part *part, const struct criterion *row, const struct record *record,
                        int rank)
{
    const struct device_identity *device = &record->ranks[rank].device;
    part->rank = rank;
    if (device->is_present && row->test == TEST_COPY)
        part->mark.busbw_gb_s = lesser_known(device->copy_in_gb_s, device->copy_out_gb_s);
    else if (device->is_present)
        part->mark.tflops = device->compute_tflops;
    return criterion_names_device(row, device->name);
}

static bool lacks_rate(const struct criterion *row, const struct part *part)
{
    return part->link && !isnan(row->min_nic_percent) && isnan(part->mark.min_busbw_gb_s);
}

static bool is_worse(const struct mark *a, const struct mark *b)
{
    static const int GRAVITY[] = {[MARK_MET] = 0, [MARK_NOT_MEASURED] = 1, [MARK_MISSED] = 2};
    return a->status != b->status ? GRAVITY[a->status] > GRAVITY[b->status]
                                  : mark_attainment(a) < mark_attainment(b);
}

static void name_part(struct text *text, const struct record *record, const struct part *part)
{
    text_add(text, "%s", part->link ? "the link from " : "");
    record_name_rank(record, text, part->link ? part->link->ranks[0] : part->rank);
    if (part->link) {
        text_add(text, " to ");
        record_name_rank(record, text, part->link->ranks[1]);
    }
}

static void describe_missed(struct new_finding *finding, const struct record *record,
                            const struct criterion *row, const struct part *worst, int missed)
{
    struct text *message = &finding->message;
    text_add(message, " missed the %s mark", row->collective);
    if (finding->rank_count > 1) {
        text_add(message, ", at ");
        record_name_blamed(record, message, finding);
    }
    text_add(message, "%s", missed > 1 ? ". The worst: " : ": ");
    name_part(message, record, worst);
    text_add(message, " ");
    mark_describe_miss(message, &worst->mark);
    if (worst->link && worst->mark.busbw_gb_s < worst->mark.min_busbw_gb_s) {
        if (!isnan(row->min_nic_percent))
            text_add(message, " That mark is %g%% of the NIC's rate.", row->min_nic_percent);
        text_add(
            message, " The transfer was %s%s.", label_bytes((uint64_t)worst->link->bytes).chars,
            record->links_on_few_channels ? ", on too few channels to be sure to fill a link" : "");
    }
    text_add(&finding->remedy, "%s",
             worst->link ? "A link has two ends and switches between them, so no node is named. "
                           "See the other findings. If most links miss, check the ports' rate, the "
                           "MTU, and which network the library chose."
                         : finding_kinds[FINDING_SLOW_DEVICE].remedy);
}

static void describe_unjudged(struct new_finding *finding, const struct record *record,
                              const struct criterion *row, const struct part *worst)
{
    struct text *message = &finding->message;
    text_add(message,
             " could not be judged by the %s mark (%s), and so it is not met: ", row->collective,
             worst->mark.source);
    name_part(message, record, worst);
    bool lacks_latency = isnan(worst->mark.time_us) && !isnan(row->max_time_us);
    text_add(message, " has %s.",
             lacks_rate(row, worst) ? "a NIC whose rate is not known"
             : lacks_latency        ? "no figure of latency"
                                    : "no figure");
    text_add(&finding->remedy, "%s",
             lacks_rate(row, worst) ? "Give the mark in GB/s."
                                    : "Run the test that measures it, or remove the row.");
}

void judge_part_criterion(struct record *record, const struct criteria *criteria,
                          const struct criterion *row)
{
    struct result_key key = {row->test, "", NONE, NONE, false, NONE, NONE, NONE, NONE};
    PUT(key.collective, "%s", row->collective);
    struct mark *mark = marks_add(record, MARK_CRITERIA, &key, NULL);
    mark->min_busbw_gb_s = row->min_busbw_gb_s;
    mark->max_time_us = row->max_time_us;
    mark->min_tflops = row->min_tflops;
    criterion_cite(criteria, row, mark);
    if (record_devices_are_shared(record))
        return;

    bool are_links = row->test == TEST_LINKS;
    struct new_finding finding = finding_start(FINDING_BELOW_CRITERIA, row->test);
    struct part worst = {*mark};
    int count = 0, of_status[MARK_MISSED + 1] = {0};
    for (int i = 0; i < (are_links ? record->link_count : record->rank_count); i++) {
        struct part part = {*mark};
        if (!(are_links ? take_link : take_device)(&part, row, record, i))
            continue;
        mark_assess(&part.mark);
        if (part.mark.status == MARK_MET && lacks_rate(row, &part))
            part.mark.status = MARK_NOT_MEASURED;
        of_status[part.mark.status]++;
        if (part.mark.status == MARK_MISSED && !are_links)
            finding_blame(&finding, i);
        if (count++ == 0 || is_worse(&part.mark, &worst.mark))
            worst = part;
    }
    *mark = worst.mark;
    if (mark->status == MARK_MET || (mark->status != MARK_MISSED && !mark_is_due(record, mark)))
        return;
    if (count == 0) {
        text_add(&finding.message,
                 "No link between nodes%s was measured, and so the link mark is "
                 "not met (%s).",
                 isnan(row->min_nic_percent) ? "" : " through a NIC", mark->source);
        text_add(&finding.remedy, "Run --tests links on two nodes or more, or remove the row.");
    } else {
        text_add(&finding.message, "%d of %d %s%s%s", of_status[mark->status], count,
                 are_links ? "link" : "device", plural(count), are_links ? " between nodes" : "");
        if (mark->status == MARK_MISSED)
            describe_missed(&finding, record, row, &worst, of_status[MARK_MISSED]);
        else
            describe_unjudged(&finding, record, row, &worst);
    }
    record_add_finding(record, &finding);
}
