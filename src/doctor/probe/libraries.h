// The shared libraries that this process has really loaded.
#ifndef DOCTOR_PROBE_LIBRARIES_H
#define DOCTOR_PROBE_LIBRARIES_H

#include "doctor/probe/settings.h"

#include "doctor/facts.h"

#include <limits.h>

// By the start of the file's name.
bool library_is_loaded(const char *prefix);

bool library_is_mpi(const char *path);

// False if MPI is linked statically.
bool mpi_library_folder(char folder[PATH_MAX]);

// The launcher that belongs to this MPI, as it should be typed.
void probe_mpirun(char *command, size_t size);

void probe_preloads(struct machine *machine);

// Versions and paths, once the back end is open. `library` is the transport's name for itself, or
// NULL if it would not load.
void probe_software(const struct settings *settings, const struct device_survey *survey,
                    const char *library, struct facts *facts);

#endif
