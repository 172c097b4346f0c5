// The settings that the libraries will see: the environment, then their configuration files.
#ifndef DOCTOR_SETTINGS_H
#define DOCTOR_SETTINGS_H

#include "doctor/variables.h"

struct file_setting {
    char *name, *value;
};

struct settings {
    const struct library *library;
    struct file_setting *from_files; // the first of a name wins
    int count;
};

// Adds the lines NAME=VALUE of a file, if there is such a folder. Only Open MPI allows spaces.
void settings_read_file(struct settings *settings, const char *folder, const char *name,
                        bool is_mpis);
void settings_free(struct settings *settings);

// NULL if it is not set.
const char *settings_get(const struct settings *settings, const char *name);

void settings_to_variables(const struct settings *settings, struct variables *variables);

#endif
