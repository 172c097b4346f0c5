#include "report/files.h"

#include "record/json.h"

bool (*const file_renderers[FILE_COUNT])(const struct record *record, FILE *out) = {
    [FILE_JSON] = record_write_json, [FILE_CSV] = render_csv,
    [FILE_JUNIT] = render_junit,     [FILE_PROMETHEUS] = render_prometheus,
    [FILE_HTML] = render_html,       [FILE_TRACE] = render_trace,
    [FILE_DRAIN] = render_drain};
