// The shared libraries that this process has really loaded.
#ifndef DOCTOR_PROBE_LIBRARIES_H
#define DOCTOR_PROBE_LIBRARIES_H

#include "doctor/settings.h"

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

struct settings probe_settings(const struct library *library);

// Where the first loaded library is whose name starts with one of `files`, a list with commas.
void probe_locate(struct facts *facts, enum software_kind kind, const char *files);
void software_set_path(struct software *software, const char *path);
// Of MPI, and of the library. `version` is its name for itself, or NULL if it would not load.
void probe_software(const struct library *library, const char *version, struct facts *facts);

#endif
