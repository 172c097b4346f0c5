#include "doctor/settings.h"

#include "base/alloc.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end > 0 && strchr(" \t", text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

void settings_read_file(struct settings *settings, const char *folder, const char *name,
                        bool is_mpis)
{
    char path[PATH_MAX];
    PUT(path, "%s%s", folder ? folder : "", name);
    FILE *file = folder ? fopen(path, "re") : NULL;
    if (!file)
        return;
    for (char line[4096]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        char *equals = strchr(line, '=');
        if (!equals || line[0] == '#')
            continue;
        *equals = '\0';
        char variable[128];
        PUT(variable, "%s%s", is_mpis ? "OMPI_MCA_" : "", is_mpis ? trimmed(line) : line);
        *APPEND(settings->from_files, settings->count) = (struct file_setting){
            alloc_string(variable), alloc_string(is_mpis ? trimmed(equals + 1) : equals + 1)};
    }
    (void)fclose(file); // only read
}

void settings_free(struct settings *settings)
{
    for (int i = 0; i < settings->count; i++) {
        free(settings->from_files[i].name);
        free(settings->from_files[i].value);
    }
    free(settings->from_files);
    *settings = (struct settings){0};
}

const char *settings_get(const struct settings *settings, const char *name)
{
    const char *value = getenv(name);
    for (int i = 0; !value && i < settings->count; i++)
        if (strcmp(settings->from_files[i].name, name) == 0)
            value = settings->from_files[i].value;
    return value;
}

static void add_variables(const struct settings *settings, bool harmless,
                          struct variables *variables)
{
    for (char **entry = environ; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        char name[128];
        PUT(name, "%.*s", equals ? (int)(equals - *entry) : 0, *entry);
        if (equals && variable_is_harmless(settings->library, name) == harmless)
            variables_add(variables, settings->library, name, equals + 1, false);
    }
    for (int i = 0; i < settings->count; i++) {
        const struct file_setting *setting = &settings->from_files[i];
        if (!getenv(setting->name) &&
            variable_is_harmless(settings->library, setting->name) == harmless)
            variables_add(variables, settings->library, setting->name, setting->value, true);
    }
}

// Those that the rules rely on come first, in case not all fit.
void settings_to_variables(const struct settings *settings, struct variables *variables)
{
    add_variables(settings, true, variables);
    add_variables(settings, false, variables);
}
