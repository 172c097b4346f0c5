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

// Of `count` structs, field by field, so that one which owns nothing is passed over at once.
static void free_each(const struct field *fields, char *first, int count, size_t size)
{
    for (const struct field *field = fields; count > 0 && field->type != FIELD_END; field++) {
        if (field->type == FIELD_OBJECT || field->type == FIELD_OPTIONAL)
            free_each(field->members, first + field->offset, count, size);
        bool is_array = field->type == FIELD_LIST || field->type == FIELD_COLUMNS;
        for (int i = 0; (is_array || field->type == FIELD_STRING) && i < count; i++) {
            char *object = first + (size_t)i * size, *owned = *(char **)(object + field->offset);
            if (is_array)
                free_each(field->members, owned, *(int *)(object + field->count_offset),
                          field->size);
            free(owned);
        }
    }
}

void schema_free(const struct field *fields, void *object)
{
    free_each(fields, object, 1, 0);
}
