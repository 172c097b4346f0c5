#include "doctor/settings.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    for (size_t end = strlen(text); end > 0 && strchr(" \t", text[end - 1]); end--)
        text[end - 1] = '\0';
    return text;
}

// Within one file Open MPI takes the last value of a name, and NCCL the first.
struct file_reader {
    struct settings *settings;
    int earlier; // settings, which came from other files
    bool is_open_mpi, is_in_comment;
};

static void keep(const struct file_reader *reader, const char *name, const char *value)
{
    struct settings *settings = reader->settings;
    char variable[128];
    PUT(variable, "%s%s", reader->is_open_mpi ? "OMPI_MCA_" : "", name);
    int at = reader->is_open_mpi ? reader->earlier : settings->count;
    while (at < settings->count && strcmp(settings->from_files[at].name, variable) != 0)
        at++;
    if (at == settings->count)
        APPEND(settings->from_files, settings->count)->name = alloc_string(variable);
    free(settings->from_files[at].value);
    settings->from_files[at].value = alloc_string(value);
}

static void read_assignment(const struct file_reader *reader, char *line)
{
    char *name = strsep(&line, "=");
    if (line && name[0] != '#')
        keep(reader, reader->is_open_mpi ? trimmed(name) : name,
             reader->is_open_mpi ? trimmed(line) : line);
}

// A word, or what is in quotes.
static const char *take_word(char **at)
{
    char *word = *at + strspn(*at, " \t");
    const char *ends = *word == '"' ? "\"" : *word == '\'' ? "'" : " \t";
    word += *ends != ' ';
    *at = word + strcspn(word, ends);
    if (**at)
        *(*at)++ = '\0';
    return word;
}

// Open MPI also takes C's comments, and mpirun's options --mca and -x. Returns what follows them.
static char *read_comments_and_options(struct file_reader *reader, char *at)
{
    while (*(at += strspn(at, " \t"))) {
        if (reader->is_in_comment || strncmp(at, "/*", 2) == 0) {
            char *end = strstr(reader->is_in_comment ? at : at + 2, "*/");
            reader->is_in_comment = !end;
            at = end ? end + 2 : at + strlen(at);
        } else if (*at == '-') {
            const char *option = take_word(&at), *name = take_word(&at);
            if (strcmp(option + strspn(option, "-"), "mca") == 0)
                keep(reader, name, take_word(&at));
        } else {
            break;
        }
    }
    return at;
}

void settings_read_file(struct settings *settings, const char *folder, const char *name,
                        bool is_open_mpi)
{
    char path[PATH_MAX];
    PUT(path, "%s%s", folder ? folder : "", name);
    FILE *file = folder ? fopen(path, "re") : NULL;
    if (!file)
        return;
    struct file_reader reader = {settings, settings->count, is_open_mpi};
    for (char line[4096]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        read_assignment(&reader, is_open_mpi ? read_comments_and_options(&reader, line) : line);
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

enum { LONGEST_NAME = 64, LONGEST_VALUE = 96 };

// Lists of patterns, separated by spaces.
static const char OF_MPI[] =
    "UCX_* FI_* OMPI_MCA_pml* OMPI_MCA_btl* OMPI_MCA_mtl* OMPI_MCA_coll* I_MPI_FABRICS "
    "I_MPI_OFI_PROVIDER MPICH_GPU_SUPPORT_ENABLED CUDA_LAUNCH_BLOCKING";
static const char MAY_DIFFER[] =
    "*DEBUG* *_LOG* *_DUMP* *_PROFILE* *_FILE *_PATH *_DIR *_HOME *_ROOT *_PREFIX *_VERSION *_LIB* "
    "*_INC *_INCLUDE* *_IFNAME *_IFACE *_HCA *_GID_INDEX *_DEVICES *_MODULES *_ADDR *_CPUSET "
    "*_DEV *_DEVICE_NAME *_if_include *_if_exclude "
    // What Kubernetes sets for a service with a name such as nccl-test, if it is older than the
    // pod.
    "*_SERVICE_HOST *_PORT *_SERVICE_PORT_* *_PORT_[0-9]*";

// Whole names only: a pattern would let through whatever a site invents.
static const char HARMLESS[] =
    "CUDA_LAUNCH_BLOCKING UCX_TLS UCX_NET_DEVICES UCX_IB_GID_INDEX UCX_RNDV_THRESH UCX_RNDV_SCHEME "
    "UCX_MEMTYPE_CACHE UCX_LOG_LEVEL FI_PROVIDER FI_EFA_USE_DEVICE_RDMA FI_EFA_FORK_SAFE "
    "FI_LOG_LEVEL OMPI_MCA_pml OMPI_MCA_btl OMPI_MCA_mtl OMPI_MCA_coll OMPI_MCA_btl_tcp_if_include "
    "OMPI_MCA_btl_tcp_if_exclude OMPI_MCA_coll_hcoll_enable I_MPI_FABRICS I_MPI_OFI_PROVIDER "
    "MPICH_GPU_SUPPORT_ENABLED";

const struct library plain_mpi = {0};

struct label library_variable(const struct library *library, const char *rest)
{
    const char *example = library->interface_variable ? library->interface_variable : "UCX";
    struct label name;
    PUT(name.chars, "%.*s_%s", (int)strcspn(example, "_"), example, rest);
    return name;
}

// Followed by the name and the value, each with its terminator.
struct header {
    uint64_t fingerprint;
    bool is_withheld, is_from_file, lacks_file;
} __attribute__((packed));

static bool is_among(const char *patterns, const char *name)
{
    while (patterns && *patterns) {
        char pattern[LONGEST_NAME] = "";
        size_t length = strcspn(patterns, " ");
        memcpy(pattern, patterns, length);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

bool variable_may_differ(const struct library *library, const char *name)
{
    return is_among(MAY_DIFFER, name) || is_among(library->local_variables, name);
}

// Whether its value may be shown. Only such variables are ever looked up by a rule.
static bool variable_is_harmless(const struct library *library, const char *name)
{
    return is_among(HARMLESS, name) || is_among(library->harmless_variables, name);
}

static bool is_plain_name(const char *name)
{
    size_t length = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    return name[length] == '\0' && length <= LONGEST_NAME;
}

static void append(struct variables *variables, const void *bytes, size_t size)
{
    memcpy(variables->packed + variables->length, bytes, size);
    variables->length += (int)size;
}

void variables_add(struct variables *variables, const struct library *library, const char *name,
                   const char *value, bool is_from_file)
{
    if (!(is_among(OF_MPI, name) || is_among(library->variables, name)) || !is_plain_name(name) ||
        variables_find(variables, name).name)
        return;
    struct header header = {hash_string(0, value), !variable_is_harmless(library, name),
                            is_from_file};
    header.lacks_file =
        !header.is_withheld && *value && is_among("*_FILE", name) && access(value, R_OK) != 0;
    char shown[LONGEST_VALUE + sizeof "..."] = "";
    if (!header.is_withheld)
        PUT(shown, "%.*s%s", LONGEST_VALUE, value, strlen(value) > LONGEST_VALUE ? "..." : "");
    text_make_printable(shown);
    if (sizeof header + strlen(name) + strlen(shown) + 2 >
        sizeof variables->packed - (size_t)variables->length) {
        variables->is_partial = true;
        return;
    }
    append(variables, &header, sizeof header);
    append(variables, name, strlen(name) + 1);
    append(variables, shown, strlen(shown) + 1);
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

bool variables_next(const struct variables *variables, int *at, struct variable *variable)
{
    if (*at >= variables->length)
        return false;
    struct header header;
    memcpy(&header, variables->packed + *at, sizeof header);
    const char *name = variables->packed + *at + sizeof header, *value = name + strlen(name) + 1;
    *variable = (struct variable){name,
                                  value,
                                  header.fingerprint,
                                  header.is_withheld,
                                  header.is_from_file,
                                  header.lacks_file};
    *at = (int)(value + strlen(value) + 1 - variables->packed);
    return true;
}

struct variable variables_find(const struct variables *variables, const char *name)
{
    struct variable variable;
    for (int at = 0; name && variables_next(variables, &at, &variable);)
        if (strcmp(variable.name, name) == 0)
            return variable;
    return (struct variable){.value = ""};
}

bool variables_say(const struct variables *variables, const char *name, const char *value)
{
    return strcasecmp(variables_find(variables, name).value, value) == 0;
}
