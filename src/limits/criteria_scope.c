// Which rows of pass marks apply to which ranks.
#include "limits/criteria.h"

#include "base/sort.h"

void criteria_free(struct criteria *criteria)
{
    free(criteria->rows);
    *criteria = (struct criteria){0};
}

void criterion_cite(const struct criteria *criteria, const struct criterion *row, struct mark *mark)
{
    if (row->line > 0)
        PUT(mark->source, "%.100s:%d%s%s", basename(criteria->name), row->line,
            row->source[0] ? ", " : "", row->source);
    else
        PUT(mark->source, "%s", row->source);
    text_make_printable(mark->source);
}

static void describe_team(struct team *team, const struct record *record)
{
    int *nodes = NEW_ARRAY(int, team->rank_count);
    for (int i = 0; i < team->rank_count; i++) {
        const struct rank_record *rank = &record->ranks[team->ranks[i]];
        nodes[i] = rank->node;
        if (i == 0)
            team->device = rank->device.name;
        else if (team->device && strcmp(team->device, rank->device.name) != 0)
            team->device = NULL;
    }
    team->node_count = sort_distinct(nodes, team->rank_count);
    free(nodes);
}

struct teams teams_of(const struct record *record, const int *group_of)
{
    struct teams teams = {0};
    for (int rank = 0; rank < record->rank_count; rank++) {
        int group = group_of ? group_of[rank] : 0;
        if (group == NONE || group >= record->rank_count)
            continue;
        while (teams.count <= group)
            (void)APPEND(teams.list, teams.count);
        *APPEND(teams.list[group].ranks, teams.list[group].rank_count) = rank;
    }
    for (int group = 0; group < teams.count; group++) {
        describe_team(&teams.list[group], record);
        if (teams.list[group].rank_count > teams.widest)
            teams.widest = teams.list[group].rank_count;
    }
    return teams;
}

struct teams teams_measured(const struct record *record)
{
    if (record->split == SPLIT_NONE)
        return teams_of(record, NULL);
    int *group_of = NEW_ARRAY(int, record->rank_count);
    for (int rank = 0; rank < record->rank_count; rank++)
        group_of[rank] = record->split == SPLIT_NODE   ? record->ranks[rank].node
                         : record->split == SPLIT_RAIL ? record->ranks[rank].local_rank
                                                       : NONE;
    for (int i = 0; i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        for (int k = 0; row->key.group != NONE && k < row->rank_count; k++)
            group_of[row->per_rank[k].rank] = row->key.group;
    }
    struct teams teams = teams_of(record, group_of);
    free(group_of);
    return teams;
}

void teams_free(struct teams *teams)
{
    for (int group = 0; group < teams->count; group++)
        free(teams->list[group].ranks);
    free(teams->list);
    *teams = (struct teams){0};
}

static bool allows(uint64_t set, int member)
{
    return set == 0 || member == NONE || (set >> member & 1);
}

bool criterion_suits(const struct criterion *row, const struct result_key *sweep)
{
    return allows(row->dtypes, sweep->dtype) && allows(row->ops, sweep->op) &&
           strcmp(row->collective, sweep->collective) == 0;
}

bool criterion_names_device(const struct criterion *row, const char *name)
{
    for (const char *const *other = row->not_these; other && *other; other++)
        if (strcasestr(name, *other))
            return false;
    return strcasestr(name, row->device) != NULL;
}

// A lone rank sends nothing, so it would miss any bandwidth that was not meant for it.
double criterion_min_busbw(const struct criterion *row, const struct team *team)
{
    return team->rank_count == 1 && row->ranks == NONE && row->min_busbw_gb_s > 0
               ? NAN
               : row->min_busbw_gb_s;
}

static bool has_scale(const struct criterion *row, int ranks, int nodes)
{
    return (row->ranks == NONE || row->ranks == ranks) &&
           (row->nodes == NONE || row->nodes == nodes);
}

bool part_criterion_fits(const struct criterion *row, const struct record *record,
                         const struct teams *teams)
{
    bool fits = has_scale(row, record->rank_count, record->nodes);
    for (int group = 0; group < teams->count; group++)
        fits |= has_scale(row, teams->list[group].rank_count, teams->list[group].node_count);
    for (int rank = 0; fits && rank < record->rank_count; rank++)
        if (criterion_names_device(row, record->ranks[rank].device.name))
            return true;
    return false;
}

bool criterion_fits(const struct criterion *row, const struct record *record,
                    const struct team *team)
{
    if (team->rank_count == 0 || !has_scale(row, team->rank_count, team->node_count))
        return false;
    if (isnan(criterion_min_busbw(row, team)) && isnan(row->max_time_us))
        return false;
    if (team->device)
        return criterion_names_device(row, team->device);
    for (int i = 0; row->device[0] && i < team->rank_count; i++)
        if (!criterion_names_device(row, record->ranks[team->ranks[i]].device.name))
            return false;
    return true;
}

const struct team *criterion_first_fit(const struct criterion *row, const struct record *record,
                                       const struct teams *teams)
{
    for (int group = 0; group < teams->count; group++)
        if (criterion_fits(row, record, &teams->list[group]))
            return &teams->list[group];
    return NULL;
}
