// What every kind of page has.
#include "report/html/parts.h"

void html_head(struct text *out, const char *verdict, const char *program, const char *subject)
{
    // The policy keeps the page off the network even if a name in it ever escaped its quoting.
    markup_add(out,
               "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
               "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
               "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
               "<title>%s: %s%s%s</title>\n",
               verdict, program, *subject ? ", " : "", subject);
    text_add(out, "<style>\n%s</style>\n<script>\n%s</script>\n</head>\n", HTML_CSS, HTML_JS);
}

bool html_write(struct text *head, const char *byline, struct page *page,
                const struct section *sections, FILE *out)
{
    markup_add(head, "<body>\n<header><a href=\"#verdict\"><strong>ddpbench</strong> %s</a><nav>",
               byline);
    struct text rest = page->body;
    for (const struct section *section = sections; section->id; section++) {
        page->body = (struct text){0};
        section->fill(page);
        if (page->body.length > 0) {
            text_add(head, "<a href=\"#%s\">%s</a>", section->id, section->title);
            text_add(&rest, "<section id=\"%s\">\n<h2>%s</h2>\n%s</section>\n", section->id,
                     section->title, page->body.chars);
        }
        text_free(&page->body);
    }
    text_add(head, "</nav></header>\n<main>\n");
    text_add(&rest, "</main>\n</body>\n</html>\n");
    bool written = text_flush(head, out);
    return text_flush(&rest, out) && written;
}

void html_finding(struct text *out, const struct record *record, const struct finding *finding)
{
    static const enum tone TONES[] = {
        [SEVERITY_FAIL] = TONE_BAD, [SEVERITY_WARN] = TONE_DOUBT, [SEVERITY_INFO] = TONE_NEUTRAL};
    const char *severity = severity_names[finding->severity];
    markup_add(out, "<article class=\"%s\">\n<h3>", severity);
    html_badge(out, TONES[finding->severity], severity);
    markup_add(out, " %s", finding_names[finding->id]);
    if (record->cycles > 1 && finding->first_cycle != NONE)
        markup_add(out, " <small>first in cycle %" PRId64 ", last in %" PRId64 "%s</small>",
                   finding->first_cycle, finding->last_cycle,
                   finding->last_cycle > record->cycles ? " (unfinished)" : "");
    markup_add(out, "</h3>\n<p>%s</p>\n", finding->message);
    if (finding->remedy[0])
        markup_add(out, "<p class=\"remedy\">%s</p>\n", finding->remedy);
    // What a vendor asks for first.
    const struct rank_record *rank =
        finding->rank_count == 1 ? &record->ranks[finding->ranks[0]] : NULL;
    if (rank && rank->device.is_present)
        markup_add(out, "<p class=\"note\">%s at %s on %s, %s</p>\n", rank->device.name,
                   rank->device.bus_id, rank->host, rank->device.uuid);
    markup_add(out, "</article>\n");
}
