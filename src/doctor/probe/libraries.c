#include "doctor/probe/libraries.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/sysfile.h"
#include "doctor/launch.h"
#include "job/mpi_library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Lists of the starts of file names, in NCCL's syntax.
static const char MPI_FILES[] = "libmpi.so,libmpich.so,libmpi_cray.so,libmpi_gnu";
static const char NCCL_FILES[] = "libnccl.so", DRIVER_FILES[] = "libcuda.so",
                  RUNTIME_FILES[] = "libcudart.so,libcudart-";

enum { NEWEST_PLUGIN_API = 24 };

static bool is_one_of(const char *files, const char *path)
{
    return nccl_list_selects(files, basename(path), 0);
}

bool library_is_mpi(const char *path)
{
    return is_one_of(MPI_FILES, path);
}

struct search {
    const char *files;
    int count;
    char paths[2][PATH_MAX];
};

static int visit_library(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (!is_one_of(search->files, library->dlpi_name))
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
    for (size_t i = 0; mpi_library_folder(folder) && i < COUNT_OF(folders) * COUNT_OF(names); i++) {
        PUT(path, "%s/%s", folder, folders[i / COUNT_OF(names)]);
        if (!realpath(path, found))
            continue;
        text_put(command, size, "%s/%s", found, names[i % COUNT_OF(names)]);
        if (access(command, X_OK) == 0 && !is_mpirun_on_path(command))
            return;
        if (access(command, X_OK) == 0)
            break;
    }
    text_put(command, size, "mpirun");
}

static void add_preloads(const char *list, struct text *all)
{
    static const char SEPARATORS[] = ": \t\n";
    for (list += strspn(list, SEPARATORS); *list; list += strspn(list, SEPARATORS)) {
        int length = (int)strcspn(list, SEPARATORS);
        text_add(all, "%s%.*s", all->length ? ", " : "", length, list);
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
static void put_path(struct software *software, const char *path)
{
    size_t length = strlen(path), room = sizeof software->path - sizeof "...";
    PUT(software->path, "%s%s", length > room ? "..." : "",
        length > room ? path + length - room : path);
}

static void locate(struct facts *facts, enum software_kind kind, const char *files)
{
    struct search found = find_loaded(files);
    put_path(&facts->software[kind], found.paths[0]);
    if (found.count > 1 && !facts->second_copy[0])
        PUT(facts->second_copy, "%s and %s", found.paths[0], found.paths[1]);
}

struct build_search {
    ElfW(Addr) base;
    uint64_t id;
};

static int visit_build_id(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    struct build_search *search = data;
    for (int i = 0; library->dlpi_addr == search->base && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
        const unsigned char *notes = (const void *)(library->dlpi_addr + segment->p_vaddr);
        for (size_t at = 0; segment->p_type == PT_NOTE && at < segment->p_memsz; at++)
            search->id = hash_number(search->id, notes[at]);
    }
    return 0;
}

static void describe_plugin(void *plugin, struct facts *facts)
{
    struct software *software = &facts->software[SOFTWARE_PLUGIN];
    struct link_map *map;
    char path[PATH_MAX];
    if (dlinfo(plugin, RTLD_DI_LINKMAP, &map) != 0 || !realpath(map->l_name, path)) {
        software->version[0] = '\0';
        return;
    }
    int api = NEWEST_PLUGIN_API;
    for (char symbol[NAME_BYTES]; api > 0; api--) {
        PUT(symbol, "ncclNetPlugin_v%d", api);
        if (dlsym(plugin, symbol))
            break;
    }
    text_make_printable(path);
    PUT(software->version, "%.40s, API v%d", basename(path), api);
    put_path(software, path);
    // The notes hold the linker's build id.
    struct build_search search = {map->l_addr};
    dl_iterate_phdr(visit_build_id, &search);
    facts->plugin_build = search.id;
}

// A plug-in that is simply absent is an error only if it was asked for. It is never closed, since
// NCCL is about to open it too.
static bool try_plugin(const char *file, bool was_named, struct facts *facts)
{
    void *plugin = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (plugin) {
        facts->plugin_error[0] = '\0';
        describe_plugin(plugin, facts);
        return true;
    }
    const char *error = dlerror();
    bool is_absent = strstr(error, file) && strstr(error, "No such file");
    if (!is_absent || (was_named && !facts->plugin_error[0]))
        PUT(facts->plugin_error, "%s", error);
    text_make_printable(facts->plugin_error);
    return false;
}

// NCCL opens its plug-in only with the first communicator, when a mismatch may already hang it.
static void probe_plugin(const struct settings *settings, struct facts *facts)
{
    const char *network = settings_get(settings, "NCCL_NET");
    const char *names = settings_get(settings, "NCCL_NET_PLUGIN");
    if ((network && (strcasecmp(network, "IB") == 0 || strcasecmp(network, "Socket") == 0)) ||
        (names && strcasecmp(names, "STATIC_PLUGIN") == 0))
        return;
    PUT(facts->software[SOFTWARE_PLUGIN].version, "none");
    if (!names || !*names)
        try_plugin("libnccl-net.so", false, facts);
    for (const char *at = names; at && *at && strcasecmp(at, "none") != 0; at += *at == ',') {
        int length = (int)strcspn(at, ",");
        char file[PATH_MAX], suffixed[PATH_MAX];
        PUT(file, "%.*s", length, at);
        PUT(suffixed, "libnccl-net-%.*s.so", length, at);
        if (length > 0 && (try_plugin(file, true, facts) || try_plugin(suffixed, true, facts)))
            return;
        at += length;
    }
}

static void put_cuda_version(struct software *software, int version)
{
    if (version > 0)
        PUT(software->version, "CUDA %d.%d", version / 1000, version % 1000 / 10);
}

void probe_software(const struct settings *settings, const struct device_survey *survey,
                    const char *library, struct facts *facts)
{
    struct software *software = facts->software;
    mpi_library_name(software[SOFTWARE_MPI].version, sizeof software->version);
    locate(facts, SOFTWARE_MPI, MPI_FILES);
    if (!facts->needs_device)
        return;
    bool is_gaudi = settings->library == LIBRARY_HCCL;
    if (!software[SOFTWARE_DRIVER].version[0])
        sysfile_line(is_gaudi ? "/sys/module/habanalabs/version" : "/sys/module/nvidia/version", "",
                     software[SOFTWARE_DRIVER].version, sizeof software->version);
    put_cuda_version(&software[SOFTWARE_DRIVER_API], survey->driver_version);
    locate(facts, SOFTWARE_DRIVER_API, DRIVER_FILES);
    put_cuda_version(&software[SOFTWARE_RUNTIME], survey->runtime_version);
    locate(facts, SOFTWARE_RUNTIME, RUNTIME_FILES);
    if (!library || settings->library == LIBRARY_MPI)
        return;
    PUT(software[SOFTWARE_LIBRARY].version, "%s", library);
    locate(facts, SOFTWARE_LIBRARY, is_gaudi ? "libSynapse.so" : NCCL_FILES);
    if (!is_gaudi)
        probe_plugin(settings, facts);
}
