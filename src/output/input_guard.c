#include "output/input_guard.h"

#include "limits/baseline.h"
#include "record/json.h"

#include <errno.h>
#include <unistd.h>

static bool is_same_file(const char *input, const char *output)
{
    struct stat a, b;
    if (!input || !output)
        return false;
    if (stat(input, &a) != 0)
        return strcmp(input, output) == 0;
    return stat(output, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

// A report may be replaced by a newer one.
static bool protect(const char *input, const char *role, bool is_report, struct output_file *files,
                    struct text *why)
{
    bool are_apart = true;
    for (int file = 0; file < FILE_COUNT; file++) {
        const char *path = files[file].path;
        if ((is_report && file == FILE_JSON) || !is_same_file(input, path))
            continue;
        files[file].path = NULL;
        are_apart = text_complain(why, "--%s: '%s' is %s, and would be overwritten",
                                  options_file_name(file), path, role);
    }
    return are_apart;
}

bool input_guard_refuse_clashes(const struct options *options, struct output_file *files,
                                struct text *why)
{
    bool is_report = options->command == COMMAND_REPORT;
    bool are_apart = protect(options->criteria, "the file of --criteria", false, files, why);
    are_apart &= protect(options->model, "the file of --model", false, files, why);
    are_apart &= protect(options->topology, "the file of --topology", false, files, why);
    are_apart &= protect(options->baseline, "the file of --baseline", !is_report, files, why);
    // The first report may grow by later runs. The other commands guard their operands themselves.
    for (int i = 0; is_report && i < options->operand_count; i++)
        are_apart &= protect(options->operands[i], "the stored run", i == 0, files, why);
    for (int i = 0; i < FILE_COUNT; i++) {
        for (int k = 0; files[i].path && k < i; k++) {
            if (!files[k].path || !output_files_are_one(&files[i], &files[k]))
                continue;
            are_apart = text_complain(why, "--%s: '%s' is also the file of --%s",
                                      options_file_name(i), files[i].path, options_file_name(k));
            files[i].path = NULL;
        }
    }
    return are_apart;
}

// Closes `in`.
static bool read_report(const char *path, FILE *in, struct record *record, struct text *complaint)
{
    // An editor may have added a byte-order mark.
    int first = getc(in);
    if (first == 0xef && getc(in) == 0xbb && getc(in) == 0xbf)
        first = getc(in);
    struct text why = {0};
    bool is_read = ungetc(first, in) != EOF && record_read_json(record, in, &why);
    if (why.length > 0)
        text_add(complaint, "%s: cannot be read as a JSON report: %s", path, why.chars);
    else if (!is_read && ferror(in))
        text_add(complaint, "%s: cannot be read: %s", path, strerror(errno));
    else if (!is_read)
        text_add(complaint, "%s: is empty", path);
    (void)fclose(in); // only read
    text_free(&why);
    return is_read;
}

bool stored_report_parse(const char *path, const struct input_file *file, struct record *record,
                         struct text *complaint)
{
    FILE *in = alloc_checked(fmemopen(file->size ? file->bytes : "", file->size, "r"));
    return read_report(path, in, record, complaint);
}

bool stored_report_load(const char *path, struct record *record, struct text *complaint)
{
    FILE *in = input_file_open(path, REPORT_MAX_BYTES, complaint);
    return in && read_report(path, in, record, complaint);
}

static bool read_or_explain(struct input_file *file, const char *path, struct text *why)
{
    input_file_free(file);
    if (input_file_read(file, path, REPORT_MAX_BYTES))
        return true;
    if (why->length == 0)
        input_file_explain(file, path, REPORT_MAX_BYTES, why);
    return false;
}

// Whether `newer` can be the baseline in place of the one at `path`. If a failure could, a slow
// cluster would fail once and then be its own yardstick; if a narrower pass could, the sizes that
// it left out would never be compared again.
static bool supersedes(const struct record *newer, const char *path)
{
    if (newer->verdict != VERDICT_PASS || !baseline_has_figures(newer))
        return false;
    struct record older;
    record_init(&older);
    struct text why = {0};
    bool is_better = !stored_report_load(path, &older, &why) ||
                     !baseline_is_like(&older, newer, &why) || baseline_is_covered(&older, newer);
    text_free(&why);
    record_free(&older);
    return is_better;
}

static bool keep(struct input_guard *guard, const char *path, struct text *why)
{
    text_add(&guard->copy, "%s%s", path, COPY_SUFFIX);
    bool has_copy = access(guard->copy.chars, F_OK) == 0;
    if (has_copy && access(path, F_OK) != 0)
        return read_or_explain(&guard->baseline, guard->copy.chars, why);
    if (!read_or_explain(&guard->baseline, path, why))
        return false;
    struct record record;
    record_init(&record);
    struct text ignored = {0};
    // What this version cannot read may still be of value.
    bool is_report = stored_report_parse("", &guard->baseline, &record, &ignored);
    bool has_value = is_report ? baseline_has_figures(&record) : guard->baseline.size > 0;
    bool prefers_copy = has_copy && !(is_report && supersedes(&record, guard->copy.chars));
    record_free(&record);
    text_free(&ignored);
    if (prefers_copy)
        return read_or_explain(&guard->baseline, guard->copy.chars, why);
    if (!has_value) {
        text_free(&guard->copy);
        input_file_free(&guard->baseline);
        return true;
    }
    return output_file_store(guard->copy.chars, guard->baseline.bytes, guard->baseline.size) ||
           text_complain(why,
                         "--json: '%s' is the baseline, which cannot be kept meanwhile as '%s': %s",
                         path, guard->copy.chars, strerror(errno));
}

// The JSON is replaced at once, so a run that is then refused or killed would leave no baseline.
bool input_guard_keep_baseline(struct input_guard *guard, const struct options *options,
                               struct output_file *json, struct text *why)
{
    bool is_due = !guard->has_looked && is_same_file(options->baseline, json->path);
    guard->has_looked = true;
    if (!is_due || keep(guard, options->baseline, why))
        return true;
    text_free(&guard->copy);
    json->path = NULL;
    return false;
}

void input_guard_release(struct input_guard *guard, const struct record *outcome)
{
    if (guard->copy.length > 0 && supersedes(outcome, guard->copy.chars))
        (void)unlink(guard->copy.chars); // a copy too many does no harm
    text_free(&guard->copy);
    input_file_free(&guard->baseline);
}
