#include "report/fabric.h"

#include "base/sort.h"

static void note_findings(const struct record *record, struct switch_summary *switches)
{
    int count = record->switch_count;
    struct sorted_name *names = SORT_NAMES(record->switches, count, struct network_switch, name);
    for (int i = 0; i < record->finding_count; i++) {
        const struct finding *finding = &record->findings[i];
        for (int k = 0; finding->severity != SEVERITY_INFO && k < finding->switch_count; k++) {
            int at = sort_find_name(names, count, finding->switches[k].chars);
            if (at == NONE)
                continue;
            switches[at].findings |= FINDING_BIT(finding->id);
            if (switches[at].status != RANK_FAULTY)
                switches[at].status =
                    finding->severity == SEVERITY_FAIL ? RANK_FAULTY : RANK_SUSPECT;
        }
    }
    free(names);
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
        hosts[i] = summary_short_host(summary->nodes[i].ranks[0]->host);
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

// Leaves the known figures sorted in `values`, and their count.
static double median_of(const struct link **links, int link_count, size_t member, double *values,
                        int *count)
{
    *count = 0;
    for (int i = 0; i < link_count; i++) {
        values[*count] = *(const double *)((const char *)links[i] + member);
        *count += !isnan(values[*count]);
    }
    return sort_quantile(values, *count, 0.5);
}

// Of the classes from `first` to `last`.
static struct tier_summary sum_up(const struct record *record, int first, int last)
{
    struct tier_summary sum = {first == 0 ? SCOPE_INTRA_NODE : SCOPE_INTER_NODE,
                               last == LINK_CLASSES - 1 ? NONE : first - (first > 0)};
    const struct link **links = NEW_ARRAY(const struct link *, record->link_count);
    for (int i = 0; i < record->link_count; i++) {
        int class = fabric_link_class(&record->links[i]);
        if (class >= first && class <= last) {
            links[sum.links++] = &record->links[i];
            sum.bad_links += record->links[i].status >= LINK_SLOW;
        }
    }
    double *values = NEW_ARRAY(double, sum.links);
    int count;
#define MEDIAN(figure) median_of(links, sum.links, offsetof(struct link, figure), values, &count)
    sum.latency_us = MEDIAN(latency_us);
    sum.loaded_latency_us = MEDIAN(loaded_latency_us);
    sum.median_gb_s = MEDIAN(bandwidth_gb_s);
    sum.least_gb_s = count > 0 ? values[0] : NAN;
    sum.most_gb_s = count > 0 ? values[count - 1] : NAN;
    free(values);
    free((void *)links);
    return sum;
}

void fabric_tiers(const struct record *record, struct tier_summary tiers[LINK_CLASSES])
{
    for (int i = 0; i < LINK_CLASSES; i++)
        tiers[i] = sum_up(record, i, i);
}

struct tier_summary fabric_scope(const struct record *record, int scope)
{
    return scope == SCOPE_INTRA_NODE ? sum_up(record, 0, 0) : sum_up(record, 1, LINK_CLASSES - 1);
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
