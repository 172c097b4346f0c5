#include "record/schema.h"

#include "record/json.h"

void reference_findings(struct text *out)
{
    static const char *const DRAINS[] = {
        [DRAINS_NO] = "no",
        [DRAINS_LINK] = "no, since either end may be healthy",
        [DRAINS_EXCUSES] = "no, and it may excuse a slow node",
        [DRAINS_EXCUSES_SHARED] = "no, and it may excuse a slow node",
        [DRAINS_YES] = "yes",
        [DRAINS_IN_A_TEST] = "yes, except at start-up or teardown",
        [DRAINS_BEHIND_PEERS] = "yes, unless its own set-up may explain it",
        [DRAINS_BEHIND_MARKS] = "yes, unless the set-up or a slow switch may explain it",
    };
    text_add(out, "# Findings\n\nA finding says what was seen, who is at fault and what to do. A "
                  "warning gives its exit code only under `--strict`. `--waive ID` turns a finding "
                  "into information. See also [the rules of the set-up checks]"
                  "(dev/setup-checks.md) and [when a node is drained](dev/slurm.md#draining).\n");
    for (int id = 0; id < FINDING_COUNT; id++) {
        const struct finding_kind *kind = &finding_kinds[id];
        text_add(out,
                 "\n## %s\n\n%s\n\n- Severity: %s. Exit code: %d. Can be waived: %s.\n"
                 "- Drains the node: %s.\n- Remedy: %s\n",
                 finding_names[id], kind->explanation, severity_names[kind->severity],
                 finding_exit_codes[id], kind->is_waivable ? "yes" : "no", DRAINS[kind->drains],
                 kind->remedy);
    }
}

static const char *const TYPES[] = {
    [FIELD_INT] = "integer",  [FIELD_INT64] = "integer", [FIELD_REAL] = "number",
    [FIELD_BOOL] = "boolean", [FIELD_CHARS] = "string",  [FIELD_STRING] = "string",
    [FIELD_NAME] = "string",  [FIELD_OBJECT] = "object", [FIELD_OPTIONAL] = "object",
    [FIELD_PAIR] = "array",   [FIELD_LIST] = "array",    [FIELD_COLUMNS] = "object",
    [FIELD_SET] = "array"};

static bool is_array(const struct field *field)
{
    return field->type == FIELD_LIST || field->type == FIELD_PAIR;
}

static void add_names(struct text *out, const struct field *field, char quote)
{
    for (int i = 0; field->names[i]; i++)
        text_add(out, "%s%c%s%c", i ? ", " : "", quote, field->names[i], quote);
}

static void add_key_row(struct text *out, const struct field *field, bool is_column)
{
    text_add(out, "| `%s` | %s", field->key,
             is_column || (field->type == FIELD_SET && field->names != finding_names) ? "array of "
                                                                                      : "");
    if (field->names && field->names != finding_names)
        add_names(out, field, '`');
    else
        text_add(out, "%s", TYPES[field->type]);
    text_add(out, "%s | %s", field->may_be_none ? " or null" : "", field->about);
    if (field->has_default && field->names)
        text_add(out, " Default: `%s`.", field->names[field->initial]);
    else if (field->has_default)
        text_add(out, " Default: %s.",
                 field->type != FIELD_BOOL ? label_count(field->initial).chars
                 : field->initial          ? "true"
                                           : "false");
    text_add(out, " |\n");
}

static void add_key_tables(struct text *out, const struct field *owner, const char *path)
{
    text_add(out, "\n## %s\n\n| Key | Type | Meaning |\n|---|---|---|\n",
             *path ? path : "Top level");
    for (const struct field *field = owner->members; field->type; field++)
        add_key_row(out, field, owner->type == FIELD_COLUMNS);
    for (const struct field *field = owner->members; field->type; field++) {
        const struct field *inner = is_array(field) ? field->members : field;
        char longer[SENTENCE_BYTES];
        PUT(longer, "%s%s%s%s", path, *path ? "." : "", field->key, is_array(field) ? "[]" : "");
        if (inner->members && inner->members != record_schema)
            add_key_tables(out, inner, longer);
    }
}

void reference_json(struct text *out)
{
    text_add(out,
             "# The JSON report\n\n[`report.schema.json`](report.schema.json) holds this page as "
             "a JSON Schema. Units are in the names, and GB is 10^9 bytes. What does not "
             "exist is null. Readers ignore keys that they do not know. A key that an older "
             "report lacks reads as its default, or else as null, false or empty.\n");
    add_key_tables(out, &(struct field){.members = record_schema}, "");
    text_add(out,
             "\n## Reading a report\n\nThe verdicts of the run and of each node are worked out "
             "again. Wrong data, a dead or slow "
             "link or a missed mark fails the run even if its finding has been removed. A file is "
             "refused, with exit code 2, if it records a failure that nothing in it explains, or "
             "has:\n\n- one of these keys twice in one object\n- over %s\n- nesting over %d deep\n"
             "- so many items that they would fill over %s of memory, plus %d bytes for each "
             "byte so far\n",
             label_bytes(REPORT_MAX_BYTES).chars, REPORT_MAX_DEPTH,
             label_bytes(REPORT_FREE_MEMORY).chars, REPORT_MEMORY_PER_BYTE);
}

// The keywords of one value's schema, with each key of an object on a line of its own.
static void add_keywords(struct text *out, const struct field *field, int indent)
{
    if (field->members == record_schema && indent > 2) {
        text_add(out, "\"$ref\": \"#\"");
        return;
    }
    if (field->names) {
        bool is_set = field->type == FIELD_SET;
        text_add(out, "%s", is_set ? "\"type\": \"array\", \"items\": {" : "");
        text_add(out, "\"enum\": [");
        add_names(out, field, '"');
        text_add(out, "%s]%s", field->may_be_none ? ", null" : "", is_set ? "}" : "");
        return;
    }
    bool was_count = is_array(field) && field->members->members == node_schema; // in release 0.1.0
    text_add(out,
             was_count            ? "\"type\": [\"%s\", \"integer\", \"null\"]"
             : field->may_be_none ? "\"type\": [\"%s\", \"null\"]"
                                  : "\"type\": \"%s\"",
             TYPES[field->type]);
    if (field->type == FIELD_INT || field->type == FIELD_INT64)
        text_add(out, ", \"minimum\": 0");
    if (is_array(field)) {
        text_add(out, "%s, \"items\": {",
                 field->type == FIELD_PAIR ? ", \"minItems\": 2, \"maxItems\": 2" : "");
        add_keywords(out, field->members, indent);
        text_add(out, "}");
    } else if (field->members) {
        bool in_columns = field->type == FIELD_COLUMNS;
        struct text required = {0};
        text_add(out, ", \"properties\": {");
        for (const struct field *member = field->members; member->type; member++) {
            text_add(out, "%s\n%*s\"%s\": {\"description\": \"%s\", %s",
                     member == field->members ? "" : ",", indent + 2, "", member->key,
                     member->about, in_columns ? "\"type\": \"array\", \"items\": {" : "");
            add_keywords(out, member, indent + 2);
            text_add(out, "%s}", in_columns ? "}" : "");
            if (member->is_required)
                text_add_item(&required, ", ", "\"%s\"", member->key);
        }
        text_add(out, "\n%*s}, \"required\": [%s]", indent, "", text_chars(&required));
        text_free(&required);
    }
}

void reference_json_schema(struct text *out)
{
    text_add(out,
             "{\n  \"$schema\": \"https://json-schema.org/draft/2020-12/schema\",\n"
             "  \"title\": \"ddpbench report, version %d\",\n"
             "  \"allOf\": [{\"properties\": {\"schema_version\": {\"const\": %d}, "
             "\"exit_code\": {\"enum\": [0, 2, 3, 4, 5, 6, 7, 8]}}}],\n"
             "  \"if\": {\"properties\": {\"verdict\": {\"const\": \"pass\"}}},\n"
             "  \"then\": {\"properties\": {\"exit_code\": {\"const\": 0}}},\n"
             "  \"else\": {\"properties\": {\"exit_code\": {\"minimum\": 2}}},\n  ",
             RECORD_SCHEMA_VERSION, RECORD_SCHEMA_VERSION);
    add_keywords(out, &(struct field){.type = FIELD_OBJECT, .members = record_schema}, 2);
    text_add(out, "\n}\n");
}
