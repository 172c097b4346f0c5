// The heat maps of the links. Shades show figures; only a judgement makes a cell red.
#include "report/html/parts.h"

#include "base/sort.h"

enum { MATRIX_UP_TO = 32, FIGURES_UP_TO = 16, MOST_CELLS = 8192, MOST_NODES = 1024 };

// The least percentage of the median that gets each shade.
static const int SHADES[] = {95, 90, 80, 65, 50, 0};

struct map {
    struct page *page;
    struct tier_summary scopes[SCOPE_COUNT];
};

static struct label cell_class(double speed, double median, int status)
{
    struct label label = {"none"};
    int shade = 0;
    while (SHADES[shade] > 0 && 100 * speed < SHADES[shade] * median)
        shade++;
    if (status == LINK_DEAD || status == LINK_SLOW)
        PUT(label.chars, "%s", link_status_names[status]);
    else if (!isnan(speed))
        PUT(label.chars, "h%d", shade);
    return label;
}

static const struct tier_summary *tier_of(const struct map *map, const struct link *link)
{
    return &map->page->tiers[fabric_link_class(link)];
}

static void add_key(struct text *out)
{
    markup_add(out, "<p class=\"legend\"><span>Against the median of like links:</span>");
    for (int shade = 0; shade < (int)COUNT_OF(SHADES); shade++)
        markup_add(out, "<span><i class=\"h%d\"></i>%s %d%%</span>", shade,
                   SHADES[shade] ? "from" : "under", SHADES[SHADES[shade] ? shade : shade - 1]);
    markup_add(out, "<span><i class=\"slow\"></i>judged slow</span><span><i class=\"dead\"></i>dead"
                    "</span><span><i class=\"none\"></i>not measured</span></p>\n");
}

static void add_matrix_cell(const struct map *map, const struct link *link, bool starts_node)
{
    struct text *out = &map->page->body;
    const char *edge = starts_node ? " edge" : "";
    if (!link) {
        markup_add(out, "<td class=\"none%s\"></td>", edge);
        return;
    }
    struct label speed = label_figure(link->bandwidth_gb_s);
    markup_add(
        out, "<td class=\"%s%s\" title=\"%d to %d: %s GB/s, %s\">%s</td>",
        cell_class(link->bandwidth_gb_s, tier_of(map, link)->median_gb_s, link->status).chars, edge,
        link->ranks[0], link->ranks[1], speed.chars, link_status_names[link->status],
        map->page->record->rank_count > FIGURES_UP_TO ? ""
        : link->status == LINK_DEAD                   ? "dead"
                                                      : speed.chars);
}

static void add_matrix(const struct map *map)
{
    const struct record *record = map->page->record;
    const struct rank_record **order = map->page->nodes.by_node;
    struct text *out = &map->page->body;
    const struct link *links[MATRIX_UP_TO][MATRIX_UP_TO] = {{NULL}};
    for (int i = 0; i < record->link_count; i++)
        links[record->links[i].ranks[0]][record->links[i].ranks[1]] = &record->links[i];
    bool starts_node[MATRIX_UP_TO];
    markup_add(out,
               "<p class=\"note\">GB/s from the rank of each row to the rank of each column.</p>\n"
               "<div class=\"scroll\"><table class=\"matrix%s\">\n<tr><td></td>",
               record->rank_count > FIGURES_UP_TO ? " dense" : "");
    for (int i = 0; i < record->rank_count; i++) {
        starts_node[i] = i > 0 && !record_same_node(record, order[i - 1]->rank, order[i]->rank);
        markup_add(out, "<th class=\"%s\">%d</th>", starts_node[i] ? "edge" : "", order[i]->rank);
    }
    markup_add(out, "</tr>\n");
    for (int row = 0; row < record->rank_count; row++) {
        markup_add(out, "<tr class=\"%s\"><th><span>%s</span> %d</th>",
                   starts_node[row] ? "edge" : "",
                   row == 0 || starts_node[row] ? summary_short_host(order[row]->host).chars : "",
                   order[row]->rank);
        for (int column = 0; column < record->rank_count; column++)
            add_matrix_cell(map, links[order[row]->rank][order[column]->rank], starts_node[column]);
        markup_add(out, "</tr>\n");
    }
    markup_add(out, "</table></div>\n");
}

struct graded_node {
    const struct node_summary *node;
    int worst_link;
    double speed;
};

static int worst_node_first(const void *left, const void *right)
{
    const struct graded_node *a = left, *b = right;
    if (a->worst_link != b->worst_link)
        return b->worst_link - a->worst_link;
    return a->speed != b->speed ? ORDER(a->speed, b->speed) : ORDER(a->node, b->node);
}

static int by_node(const void *left, const void *right)
{
    const struct graded_node *a = left, *b = right;
    return ORDER(a->node, b->node);
}

// The nodes that fit on a map, in their order: all, or else the worst. The caller frees them.
static struct graded_node *choose_nodes(const struct page *page, int scope, int *count)
{
    struct graded_node *graded = NEW_ARRAY(struct graded_node, page->nodes.count);
    for (int i = 0; i < page->nodes.count; i++) {
        graded[i] = (struct graded_node){&page->nodes.nodes[i], LINK_OK, INFINITY};
        for (int k = 0; k < graded[i].node->rank_count; k++) {
            const struct rank_summary *rank = &page->ranks[graded[i].node->ranks[k]->rank];
            graded[i].worst_link = (int)fmax(graded[i].worst_link, rank->worst_link[scope]);
            graded[i].speed = fmin(graded[i].speed, summary_scope_speed(rank, scope));
        }
    }
    qsort(graded, (size_t)page->nodes.count, sizeof *graded, worst_node_first);
    *count = 0;
    for (int cells = 0; *count < page->nodes.count && *count < MOST_NODES && cells < MOST_CELLS;)
        cells += graded[(*count)++].node->rank_count;
    qsort(graded, (size_t)*count, sizeof *graded, by_node);
    return graded;
}

// The healthy partner of a slow rank must not look slow, so it keeps its shade and gets a dot.
static void add_node(const struct map *map, const struct node_summary *node, int scope)
{
    struct text *out = &map->page->body;
    static const finding_set ABOUT_LINKS = FINDING_SET(SLOW_RANK) | FINDING_SET(SLOW_NODE) |
                                           FINDING_SET(SLOW_LINK) | FINDING_SET(DEAD_LINK) |
                                           FINDING_SET(FLAKY) | FINDING_SET(HANG) |
                                           FINDING_SET(LOSSY_LINK) | FINDING_SET(MTU);
    markup_add(out, "<div><span>%s</span>", summary_short_host(node->ranks[0]->host).chars);
    for (int k = 0; k < node->rank_count; k++) {
        const struct rank_record *rank = node->ranks[k];
        const struct rank_summary *summary = &map->page->ranks[rank->rank];
        int worst = summary->worst_link[scope];
        bool has_bad_link = worst >= LINK_SLOW, is_named = summary->findings & ABOUT_LINKS;
        double speed = summary_scope_speed(summary, scope);
        markup_add(
            out, "<i class=\"%s%s\" title=\"rank %d: %s\"></i>",
            cell_class(speed, map->scopes[scope].median_gb_s, is_named ? worst : LINK_OK).chars,
            has_bad_link && !is_named ? " end" : "", rank->rank, label_figure(speed).chars);
    }
    markup_add(out, "</div>\n");
}

static void add_node_map(const struct map *map, int scope, bool is_main)
{
    struct text *out = &map->page->body;
    int count, widest = 1;
    struct graded_node *graded = choose_nodes(map->page, scope, &count);
    bool is_open = is_main;
    for (int i = 0; i < count; i++) {
        widest = (int)fmax(widest, graded[i].node->rank_count);
        is_open |= graded[i].worst_link >= LINK_SLOW;
    }
    markup_add(out, "<details%s><summary>Map %s: the median is %s GB/s", is_open ? " open" : "",
               scope_words[scope], label_figure(map->scopes[scope].median_gb_s).chars);
    if (count < map->page->nodes.count)
        markup_add(out, "; the slowest %d of %d nodes", count, map->page->nodes.count);
    markup_add(out, "</summary>\n<div class=\"nodes%s\" style=\"--ranks:%d\">\n",
               count > 64 || widest > 32 ? " dense" : "", widest);
    for (int i = 0; i < count; i++)
        add_node(map, graded[i].node, scope);
    markup_add(out, "</div></details>\n");
    free(graded);
}

struct graded_link {
    const struct link *link;
    double percent;
};

static int worst_link_first(const void *left, const void *right)
{
    const struct graded_link *a = left, *b = right;
    int harm = (int)(fmax(b->link->status, LINK_OK) - fmax(a->link->status, LINK_OK));
    double x = fmin(a->percent, INFINITY), y = fmin(b->percent, INFINITY);
    return harm ? harm : x != y ? ORDER(x, y) : ORDER(a->link, b->link);
}

static void add_link_table(const struct map *map)
{
    static const enum tone TONES[] = {TONE_NEUTRAL, TONE_GOOD, TONE_BAD, TONE_BAD};
    const struct record *record = map->page->record;
    struct graded_link *graded = NEW_ARRAY(struct graded_link, record->link_count);
    for (int i = 0; i < record->link_count; i++) {
        const struct link *link = &record->links[i];
        graded[i] = (struct graded_link){link, 100 * link->bandwidth_gb_s /
                                                   tier_of(map, link)->median_gb_s};
    }
    qsort(graded, (size_t)record->link_count, sizeof *graded, worst_link_first);
    struct grid grid = {0};
    for (int i = 0; i < record->link_count && i < MOST_ROWS; i++) {
        const struct link *link = graded[i].link;
        grid_status(&grid, PAGE_ONLY, TONES[link->status], link_status_names[link->status]);
        grid_rank(&grid, "Sender", PAGE_ONLY, link->ranks[0]);
        grid_rank(&grid, "Receiver", PAGE_ONLY, link->ranks[1]);
        grid_words(&grid, "Path", PAGE_ONLY, label_tier(tier_of(map, link)).chars);
        grid_bytes(&grid, "Size", PAGE_ONLY, link->bytes);
        grid_figure(&grid, "GB/s", PAGE_ONLY, link->bandwidth_gb_s);
        grid_figure(&grid, "% of median", PAGE_ONLY, graded[i].percent);
        grid_time(&grid, "Latency", PAGE_ONLY, link->latency_us);
        grid_time(&grid, "Under load", PAGE_ONLY, link->loaded_latency_us);
    }
    html_folded(map->page, &grid, record->link_count, graded[0].link->status >= LINK_SLOW,
                "Links, the slowest first");
    free(graded);
}

void html_links(struct page *page)
{
    const struct record *record = page->record;
    if (record->link_count == 0)
        return;
    struct map map = {page};
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        map.scopes[scope] = fabric_scope(record, scope);
        if (map.scopes[scope].links > 0 && record->coverage[scope].not_judged[0])
            markup_add(&page->body, "<p>Speed %s was not judged: %s.</p>\n", scope_words[scope],
                       record->coverage[scope].not_judged);
    }
    add_key(&page->body);
    if (record->rank_count <= MATRIX_UP_TO)
        add_matrix(&map);
    else
        markup_add(
            &page->body,
            "<p class=\"note\">A row for each node, and a cell for each of its ranks: its speed "
            "with its best partner, in the slower direction. A dot marks a rank that is not "
            "blamed for a bad link that it has.</p>\n");
    for (int scope = SCOPE_INTER_NODE; record->rank_count > MATRIX_UP_TO && scope >= 0; scope--)
        if (map.scopes[scope].links > 0)
            add_node_map(&map, scope,
                         scope == SCOPE_INTER_NODE || map.scopes[SCOPE_INTER_NODE].links == 0);
    add_link_table(&map);
}
