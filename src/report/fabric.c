#include "report/fabric.h"

#include "base/sort.h"

struct named_switch {
    const char *name;
    struct switch_summary *summary;
};

static void note_findings(const struct record *record, struct switch_summary *switches)
{
    size_t count = (size_t)record->switch_count;
    struct named_switch *by_name = NEW_ARRAY(struct named_switch, count);
    for (size_t i = 0; i < count; i++)
        by_name[i] = (struct named_switch){record->switches[i].name, &switches[i]};
    qsort(by_name, count, sizeof *by_name, by_string);
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        for (int k = 0; finding->severity != SEVERITY_INFO && k < finding->switch_count; k++) {
            struct named_switch wanted = {finding->switches[k].chars};
            struct named_switch *found = bsearch(&wanted, by_name, count, sizeof wanted, by_string);
            if (!found)
                continue;
            found->summary->findings |= FINDING_BIT(finding->id);
            if (found->summary->status != RANK_FAULTY)
                found->summary->status =
                    finding->severity == SEVERITY_FAIL ? RANK_FAULTY : RANK_SUSPECT;
        }
    }
    free(by_name);
}

struct switch_summary *fabric_switches(const struct record *record, const struct node_list *nodes)
{
    static const int UNLESS_NAMED[] = {[LINK_NOT_JUDGED] = RANK_UNKNOWN,
                                       [LINK_OK] = RANK_OK,
                                       [LINK_SLOW] = RANK_SUSPECT,
                                       [LINK_DEAD] = RANK_SUSPECT};
    struct switch_summary *switches = NEW_ARRAY(struct switch_summary, record->switch_count);
    for (int i = 0; i < record->switch_count; i++)
        switches[i].status = UNLESS_NAMED[record->switches[i].status];
    for (int i = 0; i < nodes->count; i++) {
        int leaf = nodes->nodes[i].ranks[0]->leaf;
        if (leaf != NONE)
            *APPEND(switches[leaf].nodes, switches[leaf].node_count) = nodes->nodes[i];
    }
    note_findings(record, switches);
    return switches;
}

void fabric_switches_free(struct switch_summary *switches, const struct record *record)
{
    for (int i = 0; i < record->switch_count; i++)
        free(switches[i].nodes);
    free(switches);
}

void fabric_name_nodes(struct text *text, const struct switch_summary *summary)
{
    struct host_name *hosts = NEW_ARRAY(struct host_name, summary->node_count);
    const char **names = NEW_ARRAY(const char *, summary->node_count);
    for (int i = 0; i < summary->node_count; i++) {
        const char *host = summary->nodes[i].ranks[0]->host;
        PUT(hosts[i].chars, "%.*s", text_short_host_length(host), host);
        names[i] = hosts[i].chars;
    }
    text_add_hosts(text, names, summary->node_count);
    free((void *)names);
    free(hosts);
}

int fabric_link_class(const struct link *link)
{
    if (link->scope == SCOPE_INTRA_NODE)
        return 0;
    return link->tier >= 0 && link->tier <= HIGHEST_TIER ? 1 + link->tier : LINK_CLASSES - 1;
}

// Of one figure of the links of a class. Leaves the known ones sorted in `values`, and their count.
static double median_of(const struct record *record, int class, size_t member, double *values,
                        int *count)
{
    *count = 0;
    for (const struct link *link = record->links; link < record->links + record->link_count;
         link++) {
        double value = *(const double *)((const char *)link + member);
        if (fabric_link_class(link) == class && !isnan(value))
            values[(*count)++] = value;
    }
    return sort_quantile(values, *count, 0.5);
}

void fabric_tiers(const struct record *record, struct tier_summary tiers[LINK_CLASSES])
{
    for (int i = 0; i < LINK_CLASSES; i++)
        tiers[i] = (struct tier_summary){i == 0 ? SCOPE_INTRA_NODE : SCOPE_INTER_NODE,
                                         i == LINK_CLASSES - 1 ? NONE : i - (i > 0)};
    for (int i = 0; i < record->link_count; i++) {
        struct tier_summary *tier = &tiers[fabric_link_class(&record->links[i])];
        tier->links++;
        tier->bad_links += record->links[i].status >= LINK_SLOW;
    }
    double *values = NEW_ARRAY(double, record->link_count);
    for (int i = 0, count; i < LINK_CLASSES; i++) {
        struct tier_summary *tier = &tiers[i];
        if (tier->links == 0)
            continue;
        tier->latency_us = median_of(record, i, offsetof(struct link, latency_us), values, &count);
        tier->loaded_latency_us =
            median_of(record, i, offsetof(struct link, loaded_latency_us), values, &count);
        tier->median_gb_s =
            median_of(record, i, offsetof(struct link, bandwidth_gb_s), values, &count);
        tier->least_gb_s = count > 0 ? values[0] : NAN;
        tier->most_gb_s = count > 0 ? values[count - 1] : NAN;
    }
    free(values);
}

struct label label_tier(const struct tier_summary *tier)
{
    static const char *const WORDS[] = {"in an NVLink domain", "under one leaf", "across leaves"};
    struct label label;
    if (tier->scope == SCOPE_INTRA_NODE || tier->tier == NONE)
        PUT(label.chars, "%s", scope_words[tier->scope]);
    else if (tier->tier < (int)COUNT_OF(WORDS))
        PUT(label.chars, "%s", WORDS[tier->tier]);
    else
        PUT(label.chars, "across %d levels of switches", tier->tier);
    return label;
}
