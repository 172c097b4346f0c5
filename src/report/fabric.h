// What several formats say of the switches, and of the links of each tier.
#pragma once

#include "report/summary.h"

struct switch_summary {
    int status;                 // enum rank_status, which means here what it does for a rank
    finding_set findings;       // that name it
    struct node_summary *nodes; // that hang off it directly
    int node_count;
};

// One for each of the record's switches. It points into `nodes`.
struct switch_summary *fabric_switches(const struct record *record, const struct node_list *nodes);
void fabric_switches_free(struct switch_summary *switches, const struct record *record);

// Adds their short names, as "gpu[01-16]".
void fabric_name_nodes(struct text *text, const struct switch_summary *summary);

// Like links are of one class: inside nodes; between them, by tier; or between them, tier unknown.
enum { HIGHEST_TIER = 17, LINK_CLASSES = HIGHEST_TIER + 3 };
int fabric_link_class(const struct link *link);

struct tier_summary {
    int scope, tier;
    int links, bad_links;
    double least_gb_s, median_gb_s, most_gb_s;
    double latency_us, loaded_latency_us; // medians
};

// One for each class. Where there is no such link, the figures are NaN.
void fabric_tiers(const struct record *record, struct tier_summary tiers[LINK_CLASSES]);

// The same for all the links of a scope together.
struct tier_summary fabric_scope(const struct record *record, int scope);

// "under one leaf"
struct label label_tier(const struct tier_summary *tier);

// What the links test measured and how finely it judged, one line for each scope and tier.
void fabric_describe_links(struct text *lines, const struct record *record);
