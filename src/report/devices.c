// The figures of copy and compute, which are of single devices.
#include "report/grid.h"

#include "base/sort.h"

double summary_device_rate(const struct result_key *key, double time_us)
{
    double size = (double)key->count;
    return key->test == TEST_COMPUTE ? 2 * size * size * size / time_us / 1e6
                                     : (double)key->bytes / time_us / 1e3;
}

const char *summary_device_unit(const struct result_key *key)
{
    return key->test == TEST_COMPUTE ? "TFLOPS" : "GB/s";
}

static void describe_rates(struct text *lines, const struct result *row)
{
    double least = NAN, most = NAN;
    for (int i = 0; i < row->rank_count; i++) {
        least = fmin(least, summary_device_rate(&row->key, row->per_rank[i].time_us));
        most = fmax(most, summary_device_rate(&row->key, row->per_rank[i].time_us));
    }
    struct label from = label_figure(least), to = label_figure(most);
    if (strcmp(from.chars, to.chars) != 0)
        text_add(lines, "%s to ", from.chars);
    text_add(lines, "%s %s", to.chars, summary_device_unit(&row->key));
}

bool summary_describe_devices(struct text *lines, const struct record *record, int test)
{
    bool has_rows = false;
    for (int i = 0; i < record->result_count; i++)
        has_rows |=
            record->results[i].key.test == test && summary_is_of_devices(&record->results[i].key);
    for (int i = 0; has_rows && i < record->result_count; i++) {
        const struct result *row = &record->results[i];
        if (row->key.test != test)
            continue;
        if (row->status == RESULT_SKIPPED) {
            text_add(lines, "skipped: %s\n", row->reason);
            continue;
        }
        summary_name_result(lines, record, &row->key);
        text_add(lines, ": ");
        if (summary_is_of_devices(&row->key))
            describe_rates(lines, row);
        else
            text_add(lines, "%" PRId64 " calls beside the products", row->iterations);
        text_add(lines, "%s%s\n", row->reason[0] ? "; " : "", row->reason);
    }
    return has_rows;
}

bool summary_has_device_figures(const struct device_identity *device)
{
    return device->is_present && (device->copy_in_gb_s > 0 || device->compute_tflops > 0);
}

bool summary_devices_were_compared(const struct record *record)
{
    const char **models = NULL;
    int count = 0;
    for (int rank = 0; rank < record->rank_count; rank++)
        if (summary_has_device_figures(&record->ranks[rank].device))
            *APPEND(models, count) = record->ranks[rank].device.name;
    if (models)
        qsort((void *)models, (size_t)count, sizeof *models, by_string);
    bool has_pair = false;
    for (int i = 1; i < count; i++)
        has_pair |= strcmp(models[i - 1], models[i]) == 0;
    free((void *)models);
    return has_pair && !record_devices_are_shared(record);
}

void grid_of_devices(struct grid *grid, const struct record *record)
{
    for (int rank = 0; rank < record->rank_count; rank++) {
        const struct device_identity *device = &record->ranks[rank].device;
        if (!summary_has_device_figures(device))
            continue;
        grid_rank(grid, "Rank", 5, rank);
        grid_figure(grid, "Copy in GB/s", 13, device->copy_in_gb_s);
        grid_figure(grid, "Copy out GB/s", 14, device->copy_out_gb_s);
        grid_figure(grid, "Compute TFLOPS", 15, device->compute_tflops);
        text_add(grid_add(grid, "Model", -1, CELL_WORDS, NAN), "%.*s",
                 text_length_within(device->name, 28), device->name);
    }
}
