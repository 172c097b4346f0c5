// A comparison for scripts. docs/dev/compare.md lists the keys.
#include "compare/parts.h"

#include "base/version.h"
#include "report/escape.h"

#include <jansson.h>

static json_t *real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *whole(int64_t value)
{
    return value == NONE ? json_null() : json_integer(value);
}

// Names from the system need not be UTF-8, which JSON must be.
static json_t *string(const char *chars)
{
    if (!chars || !*chars)
        return json_null();
    char *copy = escape_printable(chars);
    json_t *json = json_string(copy);
    free(copy);
    return json;
}

static void append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        alloc_checked(NULL);
}

static json_t *names(const struct host_name *list, int count)
{
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        append(array, string(list[i].chars));
    return array;
}

static json_t *run_at(const struct comparison *comparison, int at)
{
    const struct compared_run *run = &comparison->runs[at];
    return json_pack("{so so ss? si so}", "file", string(run->path), "started",
                     string(run->started), "verdict",
                     run->verdict == NONE ? NULL : verdict_names[run->verdict], "rank_count",
                     run->ranks, "node_count", whole(run->nodes));
}

static json_t *finding_at(const struct comparison *comparison, int at)
{
    const struct finding *finding = &comparison->last.findings[at];
    json_t *ranks = json_array();
    for (int i = 0; i < finding->rank_count; i++)
        append(ranks, json_integer(finding->ranks[i]));
    return json_pack("{ss ss so so so so so}", "id", finding_names[finding->id], "severity",
                     severity_names[finding->severity], "ranks", ranks, "hosts",
                     names(finding->hosts, finding->host_count), "switches",
                     names(finding->switches, finding->switch_count), "message",
                     string(finding->message), "remedy", string(finding->remedy));
}

static json_t *note_at(const struct comparison *comparison, int at)
{
    return string(comparison->last.notes[at].text);
}

static json_t *change_at(const struct comparison *comparison, int at)
{
    const struct change *change = &comparison->changes[at];
    json_t *hosts = json_array();
    for (int i = 0; i < change->host_count; i++)
        append(hosts, string(change->hosts[i]));
    return json_pack("{si ss so so so so}", "run", change->run, "kind",
                     change_kind_names[change->kind], "name", string(change->name), "hosts", hosts,
                     "before", string(change->before), "after", string(change->after));
}

static json_t *figure_at(const struct comparison *comparison, int at)
{
    const struct figure *figure = &comparison->figures[at];
    json_t *values = json_array();
    for (int run = 0; run < comparison->run_count; run++)
        append(values, real(figure->values[run]));
    return json_pack("{ss so so so so ss so ss so}", "test", test_names[figure->test], "name",
                     string(figure->name), "bytes", whole(figure->bytes), "host",
                     string(figure->host), "part", string(figure->part), "status",
                     shift_names[figure->shift], "speed_change_percent",
                     real(100 * (figure->share - 1)), "unit", figure->unit, "values", values);
}

// One element at a time, so that the whole is never in memory.
bool comparison_write_json(const struct record *last, FILE *out)
{
    const struct comparison *comparison = comparison_of(last);
    const struct {
        const char *key;
        int count;
        json_t *(*at)(const struct comparison *, int);
    } lists[] = {
        {"findings", last->finding_count, finding_at},
        {"notes", last->note_count, note_at},
        {"runs", comparison->run_count, run_at},
        {"changes", comparison->change_count, change_at},
        {"figures", comparison->figure_count, figure_at},
    };
    bool ok = fprintf(out,
                      "{\n \"schema_version\": %d,\n \"version\": \"%s\",\n \"command\": \"%s\",\n"
                      " \"exit_code\": %d,\n \"tolerance_percent\": %.12g",
                      RECORD_SCHEMA_VERSION, DDPBENCH_VERSION, command_names[COMMAND_COMPARE],
                      last->exit_code, 100 * comparison->tolerance) > 0;
    for (size_t i = 0; ok && i < COUNT_OF(lists); i++) {
        ok = fprintf(out, ",\n \"%s\": [", lists[i].key) > 0;
        for (int at = 0; ok && at < lists[i].count; at++) {
            json_t *json = alloc_checked(lists[i].at(comparison, at));
            ok = fputs(at ? ",\n  " : "\n  ", out) != EOF &&
                 json_dumpf(json, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(12)) == 0;
            json_decref(json);
        }
        ok = ok && fputs("\n ]", out) != EOF;
    }
    return ok && fputs("\n}\n", out) != EOF;
}
