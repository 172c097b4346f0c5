// The reports that go to files. Each reads the record alone, and is false if the stream failed.
#pragma once

#include "cli/options.h"
#include "report/escape.h"
#include "report/summary.h"

bool render_csv(const struct record *record, FILE *out);
bool render_junit(const struct record *record, FILE *out);
bool render_prometheus(const struct record *record, FILE *out);
bool render_html(const struct record *record, FILE *out);
bool render_trace(const struct record *record, FILE *out);
bool render_drain(const struct record *record, FILE *out);

extern bool (*const file_renderers[FILE_COUNT])(const struct record *record, FILE *out);
