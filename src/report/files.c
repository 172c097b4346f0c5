#include "report/files.h"

#include "record/json.h"

// Slurm would read a name with one of these as a list, or as a comment.
static bool list_nodes(const struct record *record, enum node_verdict verdict, FILE *out)
{
    struct text lines = {0};
    for (int i = 0; i < record->node_verdict_count; i++) {
        const struct node_record *node = &record->node_verdicts[i];
        if (node->verdict == (int)verdict && node->name[0] && !strpbrk(node->name, " ,[]*#"))
            text_add(&lines, "%s\n", node->name);
    }
    return text_flush(&lines, out);
}

static bool render_good_nodes(const struct record *record, FILE *out)
{
    return list_nodes(record, NODE_ACCEPT, out);
}

static bool render_bad_nodes(const struct record *record, FILE *out)
{
    return list_nodes(record, NODE_REJECT, out);
}

bool (*const file_renderers[FILE_COUNT])(const struct record *record, FILE *out) = {
    [FILE_JSON] = record_write_json,    [FILE_CSV] = render_csv,
    [FILE_JUNIT] = render_junit,        [FILE_PROMETHEUS] = render_prometheus,
    [FILE_HTML] = render_html,          [FILE_TRACE] = render_trace,
    [FILE_DRAIN] = render_drain,        [FILE_GOOD_NODES] = render_good_nodes,
    [FILE_BAD_NODES] = render_bad_nodes};
