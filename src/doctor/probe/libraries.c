#include "doctor/probe/probe.h"

#include "job/mpi_library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct search {
    const char *files;
    int count;
    char paths[2][PATH_MAX];
};

static int visit_library(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (!name_list_selects(search->files, basename(library->dlpi_name), 0))
        return 0;
    char *path = search->paths[search->count++];
    if (!realpath(library->dlpi_name, path))
        text_put(path, PATH_MAX, "%s", library->dlpi_name);
    text_make_printable(path);
    return search->count == COUNT_OF(search->paths);
}

static struct search find_loaded(const char *files)
{
    struct search search = {files};
    dl_iterate_phdr(visit_library, &search);
    return search;
}

bool library_is_loaded(const char *prefix)
{
    return find_loaded(prefix).count > 0;
}

bool mpi_library_folder(char folder[PATH_MAX])
{
    struct search mpi = find_loaded(MPI_FILES);
    const char *slash = strrchr(mpi.paths[0], '/');
    text_put(folder, PATH_MAX, "%.*s", slash ? (int)(slash - mpi.paths[0]) : 0, mpi.paths[0]);
    return slash != NULL;
}

// Whether typing "mpirun" starts this program.
static bool is_mpirun_on_path(const char *program)
{
    char wanted[PATH_MAX], candidate[PATH_MAX], found[PATH_MAX];
    for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        PUT(candidate, "%.*s/mpirun", length, at);
        if (access(candidate, X_OK) == 0)
            return realpath(candidate, found) && realpath(program, wanted) &&
                   strcmp(found, wanted) == 0;
        at += length;
    }
    return false;
}

void probe_mpirun(char *command, size_t size)
{
    char mpi[96], folder[PATH_MAX], path[PATH_MAX + 64], found[PATH_MAX];
    mpi_library_name(mpi, sizeof mpi);
    // Debian keeps the libraries one level deeper, and each MPI's launcher under a name of its own.
    const char *const folders[] = {"../bin", "../../bin"};
    const char *const names[] = {open_mpi_major(mpi) ? "mpirun.openmpi" : "mpirun.mpich", "mpirun"};
    bool has_folder = mpi_library_folder(folder);
    for (size_t i = 0; has_folder && i < COUNT_OF(folders) * COUNT_OF(names); i++) {
        PUT(path, "%s/%s", folder, folders[i / COUNT_OF(names)]);
        if (!realpath(path, found))
            continue;
        text_put(command, size, "%s/%s", found, names[i % COUNT_OF(names)]);
        if (access(command, X_OK) != 0)
            continue;
        if (is_mpirun_on_path(command))
            break;
        return;
    }
    text_put(command, size, "mpirun");
}

static void add_preloads(const char *list, struct text *all)
{
    static const char SEPARATORS[] = ": \t\n";
    for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
        int length = (int)strcspn(list, SEPARATORS);
        text_add_item(all, ", ", "%.*s", length, list);
        list += length;
    }
}

void probe_preloads(struct machine *machine)
{
    struct text all = {0};
    const char *variables[] = {getenv("LD_PRELOAD"), getenv("LD_AUDIT")};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        add_preloads(variables[i] ? variables[i] : "", &all);
    FILE *file = fopen("/etc/ld.so.preload", "re");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        line[strcspn(line, "#")] = '\0';
        add_preloads(line, &all);
    }
    if (file)
        (void)fclose(file); // only read
    PUT(machine->preloaded, "%s", text_chars(&all));
    text_make_printable(machine->preloaded);
    text_free(&all);
}

// The end of a path says more than its start.
void software_set_path(struct software *software, const char *path)
{
    size_t length = strlen(path), room = sizeof software->path - sizeof "...";
    PUT(software->path, "%s%s", length > room ? "..." : "",
        length > room ? path + length - room : path);
}

void probe_locate(struct facts *facts, enum software_kind kind, const char *files)
{
    struct search found = find_loaded(files);
    software_set_path(&facts->software[kind], found.paths[0]);
    if (found.count > 1 && !facts->second_copy[0])
        PUT(facts->second_copy, "%s and %s", found.paths[0], found.paths[1]);
}

void probe_software(const struct library *library, const char *version, struct facts *facts)
{
    struct software *software = facts->software;
    mpi_library_name(software[SOFTWARE_MPI].version, sizeof software->version);
    probe_locate(facts, SOFTWARE_MPI, MPI_FILES);
    if (version && library->file) {
        PUT(software[SOFTWARE_LIBRARY].version, "%s", version);
        probe_locate(facts, SOFTWARE_LIBRARY, library->file);
    }
}

static void read_open_mpi_files(struct settings *settings)
{
    char folder[PATH_MAX];
    if (!mpi_library_folder(folder) || !library_is_loaded("libopen-pal"))
        return;
    settings_read_file(settings, getenv("HOME"), "/.openmpi/mca-params.conf", true);
    if (strncmp(folder, "/usr/lib", strlen("/usr/lib")) == 0)
        settings_read_file(settings, "/etc/openmpi", "/openmpi-mca-params.conf", true);
    else
        settings_read_file(settings, folder, "/../etc/openmpi-mca-params.conf", true);
}

struct settings probe_settings(const struct library *library)
{
    struct settings settings = {library};
    if (library->settings_file) {
        const char *own = getenv(library->settings_file_variable);
        char hidden[NAME_MAX];
        PUT(hidden, "/.%s", library->settings_file);
        if (own && *own)
            settings_read_file(&settings, "", own, false);
        else
            settings_read_file(&settings, getenv("HOME"), hidden, false);
        settings_read_file(&settings, "/etc/", library->settings_file, false);
    }
    read_open_mpi_files(&settings);
    return settings;
}
