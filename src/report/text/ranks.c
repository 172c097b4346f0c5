// The table of ranks.
#include "report/text/parts.h"

#include "report/summary.h"

#include "base/alloc.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EVERY_RANK_UP_TO = 32, WIDEST_HOST = 30, DEVICE_WIDTH = 12 };

struct table {
    const struct record *record;
    struct rank_summary *figures;
    int *line_of_node; // one more than the first rank of the last line that named it
    int rank_width, host_width, device_width;
};

static void add_line(struct text *out, const struct table *table, const char *const cells[8])
{
    // The end of a name is what tells it from its neighbours; its domain is not.
    const char *host = cells[1];
    int length = (int)strlen(host);
    if (length > table->host_width && !strchr(host + strcspn(host, "."), ','))
        length = (int)strcspn(host, ".");
    int cut = length > table->host_width ? length - table->host_width + 1 : 0;
    struct text line = {0};
    text_add(&line, "%*s  %s%-*.*s %5s", table->rank_width, cells[0], cut ? "~" : "",
             table->host_width - (cut > 0), length - cut, host + cut, cells[2]);
    if (table->device_width > 0)
        text_add(&line, "  %-*s", table->device_width, cells[3]);
    text_add_line(out, "%s %9s %8s %6s  %s", line.chars, cells[4], cells[5], cells[6], cells[7]);
    text_free(&line);
}

// One line for the ranks from `first` to `last`, with the worst of their figures.
static void add_ranks(struct text *out, const struct table *table, int first, int last)
{
    const struct record *record = table->record;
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
    char range[NAME_BYTES];
    PUT(range, first == last ? "%d" : "%d-%d", first, last);
    struct label local = label_count(first == last ? rank->local_rank : NONE),
                 link = label_figure(speed), time = label_microseconds(time_us),
                 wrong = label_count(record->verified ? rank->wrong : NONE);
    const char *device = first == last && rank->device.is_present ? rank->device.bus_id : "-";
    add_line(out, table,
             (const char *const[]){range, text_chars(&hosts), local.chars, device, link.chars,
                                   time.chars, wrong.chars, rank_status_names[rank->status]});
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
    int digits = (int)strlen(label_count(record->rank_count - 1).chars);
    struct table table = {record, summary_ranks(record),
                          .line_of_node = NEW_ARRAY(int, record->rank_count),
                          .rank_width = folds        ? 2 * digits + 1
                                        : digits > 4 ? digits
                                                     : 4,
                          .host_width = folds ? WIDEST_HOST : 4};
    for (int rank = 0; rank < record->rank_count; rank++) {
        table.host_width = (int)fmax(table.host_width, (double)strlen(record->ranks[rank].host));
        table.device_width =
            record->ranks[rank].device.is_present ? DEVICE_WIDTH : table.device_width;
    }
    enum { OTHER_COLUMNS = 43 };
    int room = TERMINAL_COLUMNS - OTHER_COLUMNS - table.rank_width -
               (table.device_width ? DEVICE_WIDTH + 2 : 0);
    table.host_width = (int)fmin(table.host_width, room);

    text_add(out, "\n");
    add_line(out, &table,
             (const char *const[]){"rank", "host", "local", "device", "link GB/s", "time", "wrong",
                                   "status"});
    for (int first = 0, last = 0; first < record->rank_count; first = ++last) {
        while (folds && last + 1 < record->rank_count && is_unremarkable(&record->ranks[first]) &&
               is_unremarkable(&record->ranks[last + 1]))
            last++;
        add_ranks(out, &table, first, last);
    }
    free(table.figures);
    free(table.line_of_node);
}
