// What the links test measured, in words.
#include "report/fabric.h"

static void add_latency(struct text *lines, const struct tier_summary *links)
{
    if (!isnan(links->latency_us))
        text_add(lines, ", latency %s", label_microseconds(links->latency_us).chars);
    if (!isnan(links->loaded_latency_us))
        text_add(lines, " (%s under load)", label_microseconds(links->loaded_latency_us).chars);
}

static void describe_tiers(struct text *lines, const struct record *record, unsigned classes)
{
    struct tier_summary tiers[LINK_CLASSES];
    fabric_tiers(record, tiers);
    for (int i = 0; i < LINK_CLASSES; i++) {
        if (!(classes >> i & 1))
            continue;
        text_add(lines, "%s: %s GB/s", label_tier(&tiers[i]).chars,
                 label_figure(tiers[i].median_gb_s).chars);
        add_latency(lines, &tiers[i]);
        text_add(lines, "\n");
    }
}

static void describe_scope(struct text *lines, const struct record *record, int scope)
{
    const struct link_coverage *coverage = &record->coverage[scope];
    int64_t count = 0, bytes = 0;
    unsigned classes = 0;
    for (const struct link *link = record->links; link < END_OF(record->links, record->link_count);
         link++) {
        if (link->scope == scope && !isnan(link->bandwidth_gb_s)) {
            count++;
            bytes = link->bytes;
            classes |= link->tier == NONE ? 0 : 1U << fabric_link_class(link);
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
    struct tier_summary all = fabric_scope(record, scope);
    text_add(lines, "%s GB/s at %s", label_figure(all.median_gb_s).chars,
             label_bytes((uint64_t)bytes).chars);
    add_latency(lines, &all);
    if (coverage->not_judged[0])
        text_add(lines, "; speed not judged: %s", coverage->not_judged);
    else if (coverage->resolution_percent > HOPELESS_RESOLUTION_PERCENT)
        text_add(lines, "; timings too noisy to catch a slow link");
    else if (!isnan(coverage->resolution_percent))
        text_add(lines, "; a link %.0f%% slower than its peers would be caught",
                 ceil(coverage->resolution_percent - 0.01));
    text_add(lines, "\n");
    if (__builtin_popcount(classes) > 1)
        describe_tiers(lines, record, classes);
}

static void describe_uplinks(struct text *lines, const struct record *record)
{
    double least = INFINITY, most = -INFINITY;
    int measured = 0, unjudged = 0;
    for (int i = 0; i < record->switch_count; i++) {
        const struct network_switch *leaf = &record->switches[i];
        // Not fmin and fmax, on which gcc 12 for aarch64 crashes in this loop.
        least = leaf->uplink_gb_s < least ? leaf->uplink_gb_s : least;
        most = leaf->uplink_gb_s > most ? leaf->uplink_gb_s : most;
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

void fabric_describe_links(struct text *lines, const struct record *record)
{
    for (int scope = 0; scope < SCOPE_COUNT; scope++)
        describe_scope(lines, record, scope);
    describe_uplinks(lines, record);
    if (record->rank_count == 1 && record->tests[TEST_LINKS] == TEST_FINISHED)
        text_add(lines, "skipped: one rank has no partner\n");
}
