#include "run/file_commands.h"

#include "base/numbers.h"
#include "compare/compare.h"
#include "record/json.h"
#include "report/escape.h"
#include "topology/model/hostlist.h"

#include <errno.h>

// A pattern such as *.json catches the output of the time before.
static bool is_a_comparison(const struct input_file *file)
{
    enum { HEAD_BYTES = 128 };
    static const char KEY[] = "\"command\": \"compare\"";
    return memmem(file->bytes, lesser_of(file->size, HEAD_BYTES), KEY, strlen(KEY));
}

static bool read_run(const char *path, struct record *record, struct text *why)
{
    struct input_file file;
    bool is_read =
        input_file_load(&file, path, REPORT_MAX_BYTES, why) &&
        (is_a_comparison(&file)
             ? text_complain(why, "%s: is a comparison, and not a run; leave it out", path)
             : inputs_parse_run(path, &file, record, why));
    input_file_free(&file);
    return is_read;
}

// This covers the operands, by any name, and the run that follows a --json taken for a flag.
static bool holds_a_run(const struct output_file *file)
{
    struct record record;
    record_init(&record);
    struct text why = {0};
    bool is_run = !output_file_is_stream(file) && read_run(file->path, &record, &why);
    record_free(&record);
    text_free(&why);
    return is_run;
}

enum exit_code compare_command(struct run *run)
{
    struct output_file *files = run->reports.files;
    struct text *complaint = &run->complaint, text = {0};
    files[FILE_JSON].render = comparison_write_json;
    files[FILE_HTML].render = comparison_write_page;
    reports_check_paths(&run->reports, complaint);
    for (int i = 0; i < FILE_COUNT; i++)
        if (files[i].path && holds_a_run(&files[i]))
            text_complain(complaint, "--%s: '%s' holds a run, and would be overwritten",
                          options_file_name(i), files[i].path);

    struct comparison comparison = {.paths = run->options.operands,
                                    .run_count = run->options.operand_count,
                                    .tolerance = run->options.tolerance_percent / 100,
                                    .read = read_run,
                                    .each_host = hostlist_each};
    bool is_compared = complaint->length == 0 && compare_runs(&comparison, complaint);
    for (int i = 0; is_compared && i < FILE_COUNT; i++)
        if (files[i].path && !output_file_write(&files[i], &comparison.last, true))
            text_complain(complaint, "--%s: '%s' cannot be written: %s", options_file_name(i),
                          files[i].path, strerror(errno));
    if (is_compared)
        comparison_text(&comparison, &text);
    if (!text_flush(&text, run->reports.out) || fflush(run->reports.out) != 0)
        text_complain(complaint, "standard output cannot be written: %s", strerror(errno));
    enum exit_code exit_code = (enum exit_code)comparison.last.exit_code;
    comparison_free(&comparison);
    if (complaint->length == 0)
        return exit_code;
    text_make_printable(complaint->chars);
    return run_refuse(run);
}
