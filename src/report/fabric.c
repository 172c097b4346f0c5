#include "report/fabric.h"

#include "base/hash.h"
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

// The upper one, by Hoare's selection, since sorting would take most of a large report's time.
static double select_median(double *values, int count)
{
    int middle = count / 2;
    for (int low = 0, high = count - 1; low < high;) {
        uint64_t draw = hash_number(hash_number(0, (uint64_t)low), (uint64_t)high);
        double pivot = values[low + (int)(draw % (uint64_t)(high - low + 1))];
        int left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                double value = values[left];
                values[left++] = values[right];
                values[right--] = value;
            }
        }
        low = right < middle ? left : low;
        high = middle < left ? right : high;
    }
    return count > 0 ? values[middle] : NAN;
}

// Of the classes from `first` to `last`.
static struct tier_summary sum_up(const struct link *links, int count, int first, int last)
{
    struct tier_summary sum = {first == 0 ? SCOPE_INTRA_NODE : SCOPE_INTER_NODE,
                               last == LINK_CLASSES - 1 ? NONE : first - (first > 0),
                               .least_gb_s = NAN, .most_gb_s = NAN};
    enum { FIGURES = 3 };
    double *known[FIGURES] = {NULL};
    int counts[FIGURES] = {0};
    for (int i = 0; i < count; i++) {
        const struct link *link = &links[i];
        int class = fabric_link_class(link);
        if (class < first || class > last)
            continue;
        sum.links++;
        sum.bad_links += link->status >= LINK_SLOW;
        sum.least_gb_s = fmin(sum.least_gb_s, link->bandwidth_gb_s);
        sum.most_gb_s = fmax(sum.most_gb_s, link->bandwidth_gb_s);
        const double figures[] = {link->bandwidth_gb_s, link->latency_us, link->loaded_latency_us};
        for (int k = 0; k < FIGURES; k++)
            if (!isnan(figures[k]))
                *APPEND(known[k], counts[k]) = figures[k];
    }
    double *medians[] = {&sum.median_gb_s, &sum.latency_us, &sum.loaded_latency_us};
    for (int k = 0; k < FIGURES; k++) {
        *medians[k] = select_median(known[k], counts[k]);
        free(known[k]);
    }
    return sum;
}

void fabric_tiers(const struct record *record, struct tier_summary tiers[LINK_CLASSES])
{
    bool has_links[LINK_CLASSES] = {false};
    for (int i = 0; i < record->link_count; i++)
        has_links[fabric_link_class(&record->links[i])] = true;
    for (int i = 0; i < LINK_CLASSES; i++)
        tiers[i] = sum_up(record->links, has_links[i] ? record->link_count : 0, i, i);
}

struct tier_summary fabric_scope(const struct record *record, int scope)
{
    bool is_inside = scope == SCOPE_INTRA_NODE;
    return sum_up(record->links, record->link_count, is_inside ? 0 : 1,
                  is_inside ? 0 : LINK_CLASSES - 1);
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
