// What can be done to any struct that a schema describes.
#include "record/schema.h"

#include "record/record.h"

void field_set_default(const struct field *field, void *object)
{
    void *value = (char *)object + field->offset;
    int number = field->has_default ? field->initial : NONE;
    if (field->type == FIELD_INT || field->type == FIELD_NAME)
        *(int *)value = number;
    else if (field->type == FIELD_INT64)
        *(int64_t *)value = number;
    else if (field->type == FIELD_REAL)
        *(double *)value = field->has_default ? (double)number : NAN;
    else if (field->type == FIELD_BOOL)
        *(bool *)value = field->initial;
}

void schema_set_defaults(const struct field *fields, void *object)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++)
        if (field->type == FIELD_OBJECT)
            schema_set_defaults(field->members, (char *)object + field->offset);
        else if (field->has_default || field->may_be_none)
            field_set_default(field, object);
}

void schema_free(const struct field *fields, void *object)
{
    for (const struct field *field = fields; field->type != FIELD_END; field++) {
        void *value = (char *)object + field->offset;
        if (field->type == FIELD_OBJECT || field->type == FIELD_OPTIONAL)
            schema_free(field->members, value);
        if (field->type == FIELD_LIST || field->type == FIELD_COLUMNS) {
            int count = *(int *)((char *)object + field->count_offset);
            for (int i = 0; i < count; i++)
                schema_free(field->members, *(char **)value + (size_t)i * field->size);
        }
        if (field->type == FIELD_LIST || field->type == FIELD_COLUMNS ||
            field->type == FIELD_STRING)
            free(*(void **)value);
    }
}
