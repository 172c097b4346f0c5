// Sections, tables and findings.
#include "report/text/parts.h"

#include <ctype.h>

enum { SECTION_INDENT = 19 };

const char *const text_outcomes[] = {
    [OUTCOME_NOT_ASKED] = "part", [OUTCOME_NOT_RUN] = "part", [OUTCOME_UNFINISHED] = "part",
    [OUTCOME_SKIPPED] = "skip",   [OUTCOME_PASS] = "ok",      [OUTCOME_FAIL] = "FAIL"};

void text_section(struct text *out, const char *name, const char *status, struct text *body)
{
    char lead[2 * NAME_BYTES];
    PUT(lead, "%-12s %s", name, status);
    for (char *rest = body->chars; rest && *rest; name = "")
        text_add_paragraph(out, *name ? lead : "", SECTION_INDENT, strsep(&rest, "\n"));
    text_free(body);
}

void text_notes(struct text *out, const struct record *record, int test)
{
    struct text notes = {0};
    outcome_notes(&notes, record, test);
    text_section(out, "", "", &notes);
}

static void add_line(struct text *out, const struct cell *cells, int count, bool is_headings)
{
    struct text line = {0};
    for (const struct cell *cell = cells; cell < END_OF(cells, count); cell++) {
        struct label heading;
        PUT(heading.chars, "%.*s", (int)strcspn(cell->heading, ","), cell->heading);
        heading.chars[0] = (char)tolower(heading.chars[0]);
        if (cell->width != PAGE_ONLY)
            text_add(&line, "%*s%*s", (line.length > 0) + (cell->width < 0), "", cell->width,
                     is_headings ? heading.chars : text_chars(&cell->text));
    }
    text_add_line(out, "%s", text_chars(&line));
    text_free(&line);
}

void text_headings(struct text *out, const struct grid *grid)
{
    if (grid->count > 0)
        add_line(out, grid->cells, grid->columns, true);
}

void text_rows(struct text *out, struct grid *grid)
{
    for (int at = 0; at < grid->count; at += grid->columns)
        add_line(out, &grid->cells[at], grid->columns, false);
    grid_free(grid);
}

void text_table(struct text *out, struct grid *grid)
{
    text_headings(out, grid);
    text_rows(out, grid);
}

const char *text_status_by(const struct record *record, enum finding_id id, const char *otherwise)
{
    if (record_findings(record, SEVERITY_FAIL) & FINDING_BIT(id))
        return "FAIL";
    return record_findings(record, SEVERITY_INFO) & FINDING_BIT(id) ? "warn" : otherwise;
}

void text_finding(struct text *out, const struct record *record, const struct finding *finding)
{
    static const char *const LEADS[] = {
        [SEVERITY_FAIL] = "FAIL", [SEVERITY_WARN] = "WARN", [SEVERITY_INFO] = "INFO"};
    struct text body = {0};
    text_add(&body, "[%s] %s", finding_names[finding->id], finding->message);
    if (record->cycles > 1 && finding->first_cycle != NONE)
        text_add(&body,
                 finding->first_cycle == finding->last_cycle ? " Seen in cycle %" PRId64 " only."
                                                             : " First seen in cycle %" PRId64
                                                               ", and last in %" PRId64 ".",
                 finding->first_cycle, finding->last_cycle);
    if (record->cycles > 1 && finding->last_cycle > record->cycles)
        text_add(&body,
                 " Cycle %" PRId64 " is unfinished, and so is not among the %" PRId64 " counted.",
                 finding->last_cycle, record->cycles);
    text_add(out, "\n");
    text_move_paragraph(out, LEADS[finding->severity], VERDICT_INDENT, &body);
    if (finding->severity != SEVERITY_INFO)
        text_add_paragraph(out, "", VERDICT_INDENT, finding->remedy);
}
