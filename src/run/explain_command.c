#include "run/file_commands.h"

#include "explain/explain.h"

#include <errno.h>
#include <unistd.h>

static bool is_same_file(FILE *in, const char *path)
{
    struct stat a, b;
    return path && fstat(fileno(in), &a) == 0 && stat(path, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// Whoever takes --json for a flag gives it the name of their log.
static bool may_be_a_log(const struct output_file *json)
{
    const char *suffix = json->path ? strrchr(json->path, '.') : NULL;
    if (!json->path || output_file_is_stream(json) || (suffix && strcmp(suffix, ".json") == 0))
        return false;
    FILE *in = fopen(json->path, "re");
    int first = in ? fgetc(in) : EOF;
    if (in)
        (void)fclose(in); // only read
    return first != EOF && first != '{';
}

static bool read_log(struct evidence *evidence, const char *path, const char *json,
                     struct text *why)
{
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *in = is_stdin ? stdin : fopen(path, "re");
    if (!in)
        return text_complain(why, "%s: cannot be read: %s", path, strerror(errno));
    bool is_read = is_same_file(in, json)
                       ? text_complain(why, "--json: '%s' is a log, and would be overwritten", json)
                       : evidence_read(evidence, in, is_stdin ? "stdin" : path, why);
    if (!is_stdin)
        (void)fclose(in); // only read
    return is_read;
}

static bool read_logs(struct evidence *evidence, const struct options *options,
                      const struct output_file *json, struct text *why)
{
    if (may_be_a_log(json))
        return text_complain(why,
                             "--json: '%s' is not JSON, and would be overwritten; use: ddpbench "
                             "explain LOG --json FILE",
                             json->path);
    if (options->operand_count == 0 && isatty(STDIN_FILENO))
        return text_complain(why, "explain: needs a log, as a file or on standard input");
    bool is_read = options->operand_count > 0 || read_log(evidence, "-", json->path, why);
    for (int i = 0; is_read && i < options->operand_count; i++)
        is_read = read_log(evidence, options->operands[i], json->path, why);
    return is_read;
}

enum exit_code explain_command(struct run *run)
{
    struct record *record = &run->reports.shared.record;
    struct output_file *json = &run->reports.files[FILE_JSON];
    json->render = explain_write_json;
    reports_check_paths(&run->reports, &run->complaint);
    struct evidence *evidence = evidence_new();
    struct text page = {0};
    if (read_logs(evidence, &run->options, json, &run->complaint)) {
        explain_answer(evidence, record, &page);
        if (json->path && !output_file_write(json, record, true))
            text_add(&run->complaint, "--json: '%s' cannot be written: %s", json->path,
                     strerror(errno));
    }
    evidence_free(evidence);
    // A pipe cannot be read again, so the answer is given even if its file could not be written.
    if (fputs(text_chars(&page), run->reports.out) == EOF || fflush(run->reports.out) != 0)
        text_complain(&run->complaint, "standard output cannot be written: %s", strerror(errno));
    text_free(&page);
    if (run->complaint.length == 0)
        return (enum exit_code)record->exit_code;
    text_make_printable(run->complaint.chars);
    return run_refuse(run);
}
