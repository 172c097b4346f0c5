// The table of ranks.
#include "report/text/parts.h"

enum { EVERY_RANK_UP_TO = 32, WIDEST_HOST = 30, DEVICE_WIDTH = 12, OTHER_COLUMNS = 43 };

struct rank_table {
    struct grid grid;
    struct rank_summary *figures;
    int *line_of_node; // one more than the first rank of the last line that named it
    int rank_width, host_width, device_width;
};

// The end of a name is what tells it from its neighbours; its domain is not.
static void add_hosts(struct grid *grid, const char *hosts, int width)
{
    int length = (int)strlen(hosts);
    if (length > width && !strchr(hosts + strcspn(hosts, "."), ','))
        length = text_short_host_length(hosts);
    int cut = length > width ? length - width + 1 : 0;
    text_add(grid_add(grid, "Host", -width, CELL_WORDS, NAN), "%s%.*s", cut ? "~" : "",
             length - cut, hosts + cut);
}

// One line for the ranks from `first` to `last`, with the worst of their figures.
static void add_ranks(struct rank_table *table, const struct record *record, int first, int last)
{
    const struct rank_record *rank = &record->ranks[first];
    const char **names = NULL;
    int name_count = 0;
    double speed = NAN, time_us = NAN;
    for (int at = first; at <= last; at++) {
        speed = fmin(speed, summary_link_speed(&table->figures[at]));
        time_us = fmax(time_us, table->figures[at].time_us);
        int node = record->ranks[at].node;
        if (node == NONE || table->line_of_node[node] != first + 1)
            *APPEND(names, name_count) = record->ranks[at].host;
        if (node != NONE)
            table->line_of_node[node] = first + 1;
    }
    struct text hosts = {0};
    text_add_hosts(&hosts, names, name_count);
    struct grid *grid = &table->grid;
    text_add(grid_add(grid, "Rank", table->rank_width, CELL_WORDS, NAN),
             first == last ? "%d" : "%d-%d", first, last);
    add_hosts(grid, text_chars(&hosts), table->host_width);
    grid_count(grid, "Local", 5, first == last ? rank->local_rank : NONE);
    grid_words(grid, "Device", -table->device_width,
               first == last && rank->device.is_present ? rank->device.bus_id : "-");
    grid_figure(grid, "Link GB/s", 9, speed);
    grid_time(grid, "Time", 8, time_us);
    grid_count(grid, "Wrong", 6, record->verified ? rank->wrong : NONE);
    grid_words(grid, "Status", -1, rank_status_names[rank->status]);
    text_free(&hosts);
    free((void *)names);
}

static bool is_unremarkable(const struct rank_record *rank)
{
    return rank->wrong == 0 && (rank->status == RANK_OK || rank->status == RANK_UNKNOWN);
}

void text_ranks(struct text *out, const struct record *record, bool verbose)
{
    bool folds = !verbose && record->rank_count > EVERY_RANK_UP_TO;
    int digits = 1 + (int)log10(fmax(record->rank_count - 1, 1));
    struct rank_table table = {.figures = summary_ranks(record),
                               .line_of_node = NEW_ARRAY(int, record->rank_count),
                               .rank_width = folds ? 2 * digits + 1 : (int)fmax(digits, 4),
                               .host_width = folds ? WIDEST_HOST : 4};
    for (int rank = 0; rank < record->rank_count; rank++) {
        table.host_width = (int)fmax(table.host_width, (double)strlen(record->ranks[rank].host));
        table.device_width =
            record->ranks[rank].device.is_present ? DEVICE_WIDTH : table.device_width;
    }
    int room = TERMINAL_COLUMNS - OTHER_COLUMNS - table.rank_width -
               (table.device_width ? DEVICE_WIDTH + 2 : 0);
    table.host_width = (int)fmin(table.host_width, room);

    for (int first = 0, last = 0; first < record->rank_count; first = ++last) {
        while (folds && last + 1 < record->rank_count && is_unremarkable(&record->ranks[first]) &&
               is_unremarkable(&record->ranks[last + 1]))
            last++;
        add_ranks(&table, record, first, last);
    }
    struct grid devices = {0};
    if (verbose)
        grid_of_devices(&devices, record);
    text_add(out, "%s", devices.count > 0 ? "\n" : "");
    text_table(out, &devices);
    text_add(out, "\n");
    text_table(out, &table.grid);
    free(table.figures);
    free(table.line_of_node);
}
