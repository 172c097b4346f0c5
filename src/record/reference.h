// The documents that are generated from the schema and from the table of findings.
#ifndef RECORD_REFERENCE_H
#define RECORD_REFERENCE_H

#include "base/text.h"

void reference_findings(struct text *out);    // docs/findings.md
void reference_json(struct text *out);        // docs/json.md
void reference_json_schema(struct text *out); // docs/report.schema.json

#endif
