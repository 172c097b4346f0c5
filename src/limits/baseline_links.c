// Devices against their own earlier link figures. A device is known by its UUID, whatever its rank.
#include "limits/baseline.h"

#include "base/sort.h"
#include "limits/marks.h"
#include "record/curves.h"

enum role { SENDER, RECEIVER, ROLE_COUNT };
enum { CLEARED_PARTNERS = 2, MOST_TIERS = 8 };

// A link between nodes that the baseline lacks is held to this quantile of the baseline's.
static const double SLOW_QUANTILE = 0.1;

// Where the tiers are not known, such a link may cross more switches than any did then. It is not
// slower unless it falls short of this share of the old speed too.
static const double FARTHER_SHARE = 0.8;

// A transfer this long hardly depends on latency, so its speed stands for a larger one's too.
static const double LONG_TRANSFER_SECONDS = 0.005;

// One device's links in one scope and role.
struct side {
    struct link *old; // from the slowest up
    int old_count;
    int compared, shortfalls;
    int cleared_partners;
    double best_share, speed, old_speed; // of its best link
};

struct judgement {
    struct record *record;
    double kept; // the share of the old speed that must be reached
    int *old_rank_of;
    struct side (*sides)[SCOPE_COUNT][ROLE_COUNT]; // by rank
    bool *is_named;                                // by rank
    struct link slow_links[MOST_TIERS + 1]; // at that quantile: by tier, and last of all tiers
    bool channels_differ;                   // so figures between nodes do too
};

// Too small a transfer shows latency, and not the link's speed.
static bool shows_speed(const struct link *link)
{
    return link->bandwidth_gb_s > 0 && link->status != LINK_DEAD &&
           (link->status != LINK_NOT_JUDGED || link->bytes >= LARGE_BYTES);
}

static bool is_comparable(const struct link *link, const struct link *old)
{
    return link->bytes >= old->bytes ||
           (double)link->bytes / 1e9 / link->bandwidth_gb_s >= LONG_TRANSFER_SECONDS;
}

bool baseline_note_channels(struct record *record, const struct record *baseline)
{
    bool differ = baseline->link_count > 0 && record->tests[TEST_LINKS] != TEST_NOT_ASKED &&
                  record->links_on_few_channels != baseline->links_on_few_channels;
    if (differ)
        marks_note(record, MARK_BASELINE,
                   "links between nodes are not compared, since only one of the runs gave a pair "
                   "enough channels.");
    return differ;
}

int baseline_linked_devices(const struct record *baseline, const struct record *record)
{
    int *new_rank_of = baseline_match_ranks(baseline, record, BY_UUID);
    int *ranks = NULL, count = 0;
    for (int i = 0; i < baseline->link_count; i++)
        for (int role = 0; shows_speed(&baseline->links[i]) && role < ROLE_COUNT; role++)
            if (new_rank_of[baseline->links[i].ranks[role]] != NONE)
                *APPEND(ranks, count) = baseline->links[i].ranks[role];
    count = sort_distinct(ranks, count);
    free(ranks);
    free(new_rank_of);
    return count;
}

static int by_speed(const void *left, const void *right)
{
    double a = ((const struct link *)left)->bandwidth_gb_s;
    double b = ((const struct link *)right)->bandwidth_gb_s;
    return ORDER(a, b);
}

static bool are_of_one_tier(int a, int b)
{
    return a == b || a == NONE || b == NONE;
}

// `links` are sorted by speed. One that was found slow is no yardstick for others.
static struct link slow_link_of(const struct link *links, size_t count, int tier)
{
    size_t *likes = NULL, like_count = 0;
    for (size_t i = 0; i < count; i++)
        if (links[i].scope == SCOPE_INTER_NODE && links[i].status != LINK_SLOW &&
            are_of_one_tier(links[i].tier, tier))
            *APPEND(likes, like_count) = i;
    struct link link = likes ? links[likes[(size_t)(SLOW_QUANTILE * (double)like_count)]]
                             : (struct link){.bandwidth_gb_s = NAN};
    free(likes);
    return link;
}

static void collect_old_links(struct judgement *judgement, const struct record *baseline)
{
    struct link *links = NEW_ARRAY(struct link, baseline->link_count);
    size_t count = 0;
    for (int i = 0; i < baseline->link_count; i++)
        if (shows_speed(&baseline->links[i]))
            links[count++] = baseline->links[i];
    qsort(links, count, sizeof *links, by_speed);
    for (int tier = 0; tier <= MOST_TIERS; tier++)
        judgement->slow_links[tier] = slow_link_of(links, count, tier < MOST_TIERS ? tier : NONE);
    int *new_rank_of = baseline_match_ranks(baseline, judgement->record, BY_UUID);
    for (size_t i = 0; i < count; i++) {
        for (int role = 0; role < ROLE_COUNT; role++) {
            int rank = new_rank_of[links[i].ranks[role]];
            struct side *side = rank == NONE ? NULL : &judgement->sides[rank][links[i].scope][role];
            if (side)
                *APPEND(side->old, side->old_count) = links[i];
        }
    }
    free(new_rank_of);
    free(links);
}

// The link between the same two devices, or NULL.
static const struct link *twin_of(const struct judgement *judgement, const struct link *link,
                                  int role)
{
    const struct side *side = &judgement->sides[link->ranks[role]][link->scope][role];
    for (int i = 0; i < side->old_count; i++)
        if (side->old[i].ranks[!role] == judgement->old_rank_of[link->ranks[!role]] &&
            are_of_one_tier(side->old[i].tier, link->tier))
            return &side->old[i];
    return NULL;
}

// Without a twin: inside a node, this device's median link. Between nodes, its slowest of the same
// tier, or one of the whole fabric's slow ones, since its few old partners may all have been near.
static const struct link *old_link_for(const struct judgement *judgement, const struct link *link,
                                       int role)
{
    const struct side *side = &judgement->sides[link->ranks[role]][link->scope][role];
    const struct link *twin = twin_of(judgement, link, role);
    if (twin || side->old_count == 0)
        return twin;
    if (link->scope == SCOPE_INTRA_NODE)
        return &side->old[(side->old_count - 1) / 2];
    bool has_tier = link->tier >= 0 && link->tier < MOST_TIERS;
    const struct link *slow = &judgement->slow_links[has_tier ? link->tier : MOST_TIERS];
    for (int i = 0; i < side->old_count; i++)
        if (are_of_one_tier(side->old[i].tier, link->tier))
            return slow->bandwidth_gb_s < side->old[i].bandwidth_gb_s ? slow : &side->old[i];
    return NULL;
}

// Of its old speed, as the device in this role sees it; NaN if they cannot be compared.
static double weigh_link(struct judgement *judgement, const struct link *link, int role)
{
    const struct link *old = shows_speed(link) ? old_link_for(judgement, link, role) : NULL;
    if (!old || !is_comparable(link, old) ||
        (link->scope == SCOPE_INTER_NODE && judgement->channels_differ))
        return NAN;
    struct side *side = &judgement->sides[link->ranks[role]][link->scope][role];
    double share = link->bandwidth_gb_s / old->bandwidth_gb_s;
    bool may_be_farther = link->scope == SCOPE_INTER_NODE &&
                          (link->tier == NONE || old->tier == NONE) &&
                          !twin_of(judgement, link, role);
    if (may_be_farther && share >= FARTHER_SHARE * judgement->kept)
        share = fmax(share, 1);
    side->compared++;
    if (link->scope == SCOPE_INTER_NODE || judgement->record->nodes < 2)
        judgement->record->ranks[link->ranks[role]].baseline_tests |= 1U << TEST_LINKS;
    side->shortfalls += share < judgement->kept;
    if (share > side->best_share) {
        side->best_share = share;
        side->speed = link->bandwidth_gb_s;
        side->old_speed = old->bandwidth_gb_s;
    }
    return share;
}

static bool is_all_short(const struct side *side)
{
    return side->compared > 0 && side->shortfalls == side->compared;
}

static bool is_cleared(const struct side *side)
{
    return side->shortfalls < side->compared;
}

static void count_cleared_partners(struct judgement *judgement)
{
    for (int i = 0; i < judgement->record->link_count; i++) {
        const struct link *link = &judgement->record->links[i];
        for (int role = 0; shows_speed(link) && role < ROLE_COUNT; role++)
            judgement->sides[link->ranks[role]][link->scope][role].cleared_partners +=
                is_cleared(&judgement->sides[link->ranks[!role]][link->scope][!role]);
    }
}

static void add_speeds(struct text *text, const struct side *side, int scope)
{
    text_add(text, "at best %s GB/s %s, against %s in the baseline",
             label_figure(side->speed).chars,
             scope == SCOPE_INTRA_NODE ? "inside its node" : "between nodes",
             label_figure(side->old_speed).chars);
}

// Slower with every partner, of whom at least two are as fast as ever with others.
static void name_device(struct judgement *judgement, int rank)
{
    for (int at = 0; at < SCOPE_COUNT * ROLE_COUNT && !judgement->is_named[rank]; at++) {
        int scope = at / ROLE_COUNT;
        const struct side *side = &judgement->sides[rank][scope][at % ROLE_COUNT];
        if (!is_all_short(side) || side->compared < CLEARED_PARTNERS ||
            side->cleared_partners < CLEARED_PARTNERS)
            continue;
        judgement->is_named[rank] = true;
        struct new_finding finding = finding_start(FINDING_REGRESSION, TEST_LINKS);
        finding_blame(&finding, rank);
        text_add(&finding.message, "Slower than it was: ");
        record_name_rank(judgement->record, &finding.message, rank);
        text_add(&finding.message, ", %s, reaches ", judgement->record->ranks[rank].device.uuid);
        add_speeds(&finding.message, side, scope);
        text_add(&finding.message, ". Its partners have kept their speed with others.");
        text_add(&finding.remedy, "%s",
                 scope == SCOPE_INTRA_NODE
                     ? "Check that device's clocks, its PCIe width and its links inside the node."
                     : "Check that device's NIC, its cable and its switch port.");
        record_add_finding(judgement->record, &finding);
    }
}

// Every pair in a node is slower, while at least as many nodes are as fast as ever.
static void name_nodes(struct judgement *judgement)
{
    const struct record *record = judgement->record;
    struct node {
        int width, slow, cleared;
    } *nodes = NEW_ARRAY(struct node, record->rank_count + 1); // from NONE up
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct side *side = &judgement->sides[rank][SCOPE_INTRA_NODE][SENDER];
        struct node *node = &nodes[record->ranks[rank].node + 1];
        node->width++;
        node->slow += is_all_short(side);
        node->cleared += is_cleared(side);
    }
    int slow_nodes = 0, sound_nodes = 0;
    for (int i = 0; i <= record->rank_count; i++) {
        slow_nodes += nodes[i].width > 0 && nodes[i].slow == nodes[i].width;
        sound_nodes += nodes[i].cleared > 0;
    }
    // With two ranks in a node, it would be a single link.
    struct new_finding finding = finding_start(FINDING_REGRESSION, TEST_LINKS);
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct node *node = &nodes[record->ranks[rank].node + 1];
        if (node->slow == node->width && node->width > 2)
            finding_blame(&finding, rank);
    }
    free(nodes);
    if (finding.rank_count > 0 && sound_nodes >= slow_nodes) {
        for (int i = 0; i < finding.rank_count; i++)
            judgement->is_named[finding.ranks[i]] = true;
        text_add(&finding.message, "Slower than they were with every partner in their node: ");
        record_name_blamed(record, &finding.message, &finding);
        text_add(&finding.message, ". Rank %d reaches ", finding.ranks[0]);
        add_speeds(&finding.message, &judgement->sides[finding.ranks[0]][SCOPE_INTRA_NODE][SENDER],
                   SCOPE_INTRA_NODE);
        text_add(&finding.message, ". Other nodes have kept their speed.");
        text_add(&finding.remedy, "Check that node's switches, clocks and firmware settings.");
        record_add_finding(judgement->record, &finding);
    }
    finding_discard(&finding);
}

// The slower links that no named device accounts for. They fail if a device has no other kind.
static void report_rest(struct judgement *judgement, const double *shares, int compared)
{
    const struct link *links = judgement->record->links;
    int count = 0, worst = NONE;
    bool fails = false, is_worth_a_warning = false;
    for (int i = 0; i < judgement->record->link_count; i++) {
        const int *ends = links[i].ranks;
        if (!(shares[i] < judgement->kept) || judgement->is_named[ends[0]] ||
            judgement->is_named[ends[1]])
            continue;
        count++;
        // A new path between nodes may always have been slower, which is for its peers to show.
        is_worth_a_warning |=
            links[i].scope == SCOPE_INTRA_NODE || twin_of(judgement, &links[i], SENDER);
        worst = worst == NONE || shares[i] < shares[worst] ? i : worst;
        // One figure is too few to fail on, so a lone pair must be slower both ways.
        for (int role = 0; role < ROLE_COUNT; role++) {
            const struct side *sides = judgement->sides[ends[role]][links[i].scope];
            fails |= is_all_short(&sides[role]) &&
                     (sides[role].compared > 1 || is_all_short(&sides[!role]));
        }
    }
    if (!fails && !is_worth_a_warning)
        return;
    struct new_finding finding = finding_start(FINDING_REGRESSION, TEST_LINKS);
    finding.severity = fails ? SEVERITY_FAIL : SEVERITY_WARN;
    text_add(&finding.message,
             "%d of %d links %s more than %g%% slower than in the baseline. From ", count, compared,
             count == 1 ? "is" : "are", 100 * (1 - judgement->kept));
    record_name_rank(judgement->record, &finding.message, links[worst].ranks[SENDER]);
    text_add(&finding.message, " to ");
    record_name_rank(judgement->record, &finding.message, links[worst].ranks[RECEIVER]);
    text_add(&finding.message, " the speed is %s GB/s against %s. No device is singled out.",
             label_figure(links[worst].bandwidth_gb_s).chars,
             label_figure(links[worst].bandwidth_gb_s / shares[worst]).chars);
    text_add(&finding.remedy, "%s",
             fails ? "Compare the two reports' inventories (-v) for a changed driver, library or "
                     "setting, and check what these links share."
                   : "Run --tests links --partners all, and see whether it repeats.");
    record_add_finding(judgement->record, &finding);
}

int judge_baseline_links(struct record *record, const struct record *baseline, double tolerance)
{
    struct judgement judgement = {record, 1 - tolerance,
                                  baseline_match_ranks(record, baseline, BY_UUID)};
    judgement.sides = alloc_array((size_t)record->rank_count, sizeof *judgement.sides);
    judgement.is_named = NEW_ARRAY(bool, record->rank_count);
    judgement.channels_differ = baseline_note_channels(record, baseline);
    collect_old_links(&judgement, baseline);
    double *shares = NEW_ARRAY(double, record->link_count);
    int compared = 0;
    for (int i = 0; i < record->link_count; i++) {
        shares[i] = fmax(weigh_link(&judgement, &record->links[i], SENDER),
                         weigh_link(&judgement, &record->links[i], RECEIVER));
        compared += !isnan(shares[i]);
    }
    count_cleared_partners(&judgement);
    for (int rank = 0; rank < record->rank_count; rank++)
        name_device(&judgement, rank);
    name_nodes(&judgement);
    report_rest(&judgement, shares, compared);

    for (int rank = 0; rank < record->rank_count; rank++)
        for (int at = 0; at < SCOPE_COUNT * ROLE_COUNT; at++)
            free(judgement.sides[rank][at / ROLE_COUNT][at % ROLE_COUNT].old);
    free(shares);
    free(judgement.is_named);
    free(judgement.sides);
    free(judgement.old_rank_of);
    return compared;
}
