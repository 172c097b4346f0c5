#include "report/link_lines.h"

#include "base/sort.h"
#include "report/fabric.h"

enum { EVERY_TIER = -2, MOST_TIERS = 8 };

// Of the figure at this offset in a link; NaN if no such link has it.
static double median(const struct record *record, int scope, int tier, size_t offset)
{
    double *figures = NEW_ARRAY(double, record->link_count);
    int count = 0;
    for (const struct link *link = record->links; link < record->links + record->link_count;
         link++) {
        figures[count] = *(const double *)((const char *)link + offset);
        count += link->scope == scope && (tier == EVERY_TIER || link->tier == tier) &&
                 !isnan(figures[count]);
    }
    double middle = sort_quantile(figures, count, 0.5);
    free(figures);
    return middle;
}

#define MEDIAN(figure) median(record, scope, tier, offsetof(struct link, figure))

static void add_figures(struct text *lines, const struct record *record, int scope, int tier,
                        int64_t bytes)
{
    double idle = MEDIAN(latency_us), loaded = MEDIAN(loaded_latency_us);
    text_add(lines, "%s GB/s", label_figure(MEDIAN(bandwidth_gb_s)).chars);
    if (tier == EVERY_TIER)
        text_add(lines, " at %s", label_bytes((uint64_t)bytes).chars);
    if (!isnan(idle))
        text_add(lines, ", latency %s", label_microseconds(idle).chars);
    if (!isnan(loaded))
        text_add(lines, " (%s under load)", label_microseconds(loaded).chars);
}

static void describe_tiers(struct text *lines, const struct record *record, unsigned tiers)
{
    for (int tier = 0; tier < MOST_TIERS; tier++) {
        if (!(tiers >> tier & 1))
            continue;
        text_add(lines, "%s: ", label_tier(&(struct tier_summary){SCOPE_INTER_NODE, tier}).chars);
        add_figures(lines, record, SCOPE_INTER_NODE, tier, 0);
        text_add(lines, "\n");
    }
}

static void describe_scope(struct text *lines, const struct record *record, int scope)
{
    const struct link_coverage *coverage = &record->coverage[scope];
    int64_t count = 0, bytes = 0;
    unsigned tiers = 0;
    for (const struct link *link = record->links; link < record->links + record->link_count;
         link++) {
        if (link->scope == scope && !isnan(link->bandwidth_gb_s)) {
            count++;
            bytes = link->bytes;
            tiers |= link->tier >= 0 && link->tier < MOST_TIERS ? 1U << link->tier : 0;
        }
    }
    if (count == 0)
        return;
    int64_t pairs = coverage->pairs > 0 ? coverage->pairs : count / 2;
    int64_t possible = coverage->pairs > 0 ? coverage->possible_pairs : pairs;
    text_add(lines, "%s: %" PRId64, record->loopback ? "through the NICs" : scope_words[scope],
             pairs);
    if (coverage->pairs > 0 && possible != 1)
        text_add(lines, " of %" PRId64, possible);
    // With one rank on each node there is one rail, which holds every pair.
    bool has_rails = scope == SCOPE_INTER_NODE && record->rank_count > record->nodes;
    text_add(lines, " pair%s tested%s, ", possible == 1 ? "" : "s",
             has_rails ? " within rails" : "");
    add_figures(lines, record, scope, EVERY_TIER, bytes);
    if (coverage->not_judged[0])
        text_add(lines, "; speed not judged: %s", coverage->not_judged);
    else if (coverage->resolution_percent > HOPELESS_RESOLUTION_PERCENT)
        text_add(lines, "; timings too noisy to catch a slow link");
    else if (!isnan(coverage->resolution_percent))
        text_add(lines, "; a link %.0f%% slower than its peers would be caught",
                 ceil(coverage->resolution_percent - 0.01));
    text_add(lines, "\n");
    if (__builtin_popcount(tiers) > 1)
        describe_tiers(lines, record, tiers);
}

static void describe_uplinks(struct text *lines, const struct record *record)
{
    double least = NAN, most = NAN;
    int measured = 0, unjudged = 0;
    for (int i = 0; i < record->switch_count; i++) {
        const struct network_switch *leaf = &record->switches[i];
        least = fmin(least, leaf->uplink_gb_s);
        most = fmax(most, leaf->uplink_gb_s);
        measured += !isnan(leaf->uplink_gb_s);
        unjudged += !isnan(leaf->uplink_gb_s) && leaf->status == LINK_NOT_JUDGED;
    }
    if (measured == 0)
        return;
    text_add(lines, "uplinks of %d leaves under load: %s to %s GB/s", measured,
             label_figure(least).chars, label_figure(most).chars);
    if (!isnan(record->bisection_gb_s))
        text_add(lines, "; bisection %s GB/s", label_figure(record->bisection_gb_s).chars);
    if (unjudged > 0)
        text_add(lines, "; %d not judged%s", unjudged,
                 measured < 3 ? ", which takes 3 leaves" : "");
    text_add(lines, "\n");
}

void describe_links(struct text *lines, const struct record *record)
{
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        describe_scope(lines, record, scope);
    describe_uplinks(lines, record);
    if (record->rank_count == 1 && record->tests[TEST_LINKS] == TEST_FINISHED)
        text_add(lines, "skipped: one rank has no partner\n");
}
