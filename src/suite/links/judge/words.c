// How findings speak of each figure.
#include "suite/links/judge/blame.h"

static void add_figure(struct text *text, const struct link_scan *scan, double speed)
{
    if (scan->metric == METRIC_BANDWIDTH)
        text_add(text, "%s GB/s", label_figure(speed).chars);
    else if (scan->metric == METRIC_LOSS)
        text_add(text, "%.1f%%", 100 * fmax(1 / speed - HARMLESS_LOSS, 0));
    else
        text_add(text, "%s", label_microseconds(1 / speed).chars);
}

// "" unless all the member's slow pairs are slow in the same one direction.
static const char *direction_of(const struct link_scan *scan, int member)
{
    bool sends = false, receives = false;
    EACH_EDGE_OF (scan, member, edge) {
        int end = edge->ends[1] == member;
        sends |= is_confirmed(edge) && edge->is_short[end];
        receives |= is_confirmed(edge) && edge->is_short[!end];
    }
    return sends == receives ? "" : sends ? " when sending" : " when receiving";
}

void add_shortfall(struct text *text, const struct link_scan *scan, const struct edge *edge,
                   int member)
{
    static const char *const OF_WHAT[] = {"", " of packets resent", " for a small message",
                                          " for a small message under load"};
    add_figure(text, scan, edge->speed * edge->scale);
    text_add(text, "%s%s, against ", OF_WHAT[scan->metric],
             member == NONE ? "" : direction_of(scan, member));
    add_figure(text, scan, edge->usual * edge->scale);
    text_add(text, " for its peers");
}

const struct edge *best_slow_edge(const struct link_scan *scan, int member, int *count)
{
    const struct edge *best = NULL;
    *count = 0;
    EACH_EDGE_OF (scan, member, edge) {
        *count += is_confirmed(edge);
        if (is_confirmed(edge) && (!best || relative_speed(edge) > relative_speed(best)))
            best = edge;
    }
    return best;
}

enum finding_id finding_for(const struct link_scan *scan, enum finding_id slow)
{
    return scan->metric == METRIC_LOSS ? FINDING_LOSSY_LINK : slow;
}
