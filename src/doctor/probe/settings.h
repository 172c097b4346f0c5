// The settings that the libraries will see: the environment, then their configuration files.
#ifndef DOCTOR_PROBE_SETTINGS_H
#define DOCTOR_PROBE_SETTINGS_H

#include "doctor/variables.h"

struct file_setting {
    char *name, *value;
};

struct settings {
    enum library library;
    struct file_setting *from_files; // the first of a name wins
    int count;
};

struct settings settings_read(enum library library);
void settings_free(struct settings *settings);

// NULL if it is not set.
const char *settings_get(const struct settings *settings, const char *name);

void settings_to_variables(const struct settings *settings, struct variables *variables);

#endif
