#include "nccl/log.h"

#include "core/settings.h"
#include "core/stream.h"
#include "nccl/library.h"

#include <cuda_runtime_api.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// By its version, nccl.h lacks this, gives it no prototype, or makes it an empty macro.
#undef ncclResetDebugInit
void ncclResetDebugInit(void);

enum level { NONE, VERSION, WARN, INFO };
enum { LINE_SIZE = 1024 };

static struct {
    enum level level;
    unsigned subsystems;
    char host[SIM_HOST_NAME_SIZE];
    FILE *file;
} state;

static void load_file(const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    for (char line[LINE_SIZE]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\r\n")] = '\0';
        char *value = line;
        const char *name = strsep(&value, "=");
        if (value && *name && *name != '#')
            sim_require(setenv(name, value, 0), "setenv");
    }
    sim_require(fclose(file), "fclose");
}

// What is set first stays.
static void load_files(void)
{
    const char *chosen = getenv("NCCL_CONF_FILE");
    const char *home = getenv("HOME");
    if (chosen && *chosen) {
        load_file(chosen);
    } else if (home) {
        char path[PATH_MAX];
        sim_format(path, sizeof path, SIM_IS_RCCL ? "%s/.rccl.conf" : "%s/.nccl.conf", home);
        load_file(path);
    }
    load_file(SIM_IS_RCCL ? "/etc/rccl.conf" : "/etc/nccl.conf");
}

const char *nccl_variable(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, load_files), "pthread_once");
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

long long nccl_number(const char *name, long long otherwise)
{
    const char *text = nccl_variable(name);
    return text ? strtoll(text, NULL, 0) : otherwise;
}

struct named {
    const char *name;
    unsigned value;
};

static unsigned look_up(const struct named *table, const char *word, size_t length)
{
    while (table->name &&
           (strlen(table->name) != length || strncasecmp(table->name, word, length) != 0))
        table++;
    return table->value;
}

static enum level parse_level(const char *text)
{
    static const struct named levels[] = {{"VERSION", VERSION}, {"WARN", WARN},  {"INFO", INFO},
                                          {"ABORT", INFO},      {"TRACE", INFO}, {NULL, NONE}};
    return text ? (enum level)look_up(levels, text, strlen(text)) : NONE;
}

static unsigned parse_subsystems(const char *text)
{
    static const struct named names[] = {{"INIT", LOG_INIT},     {"P2P", LOG_P2P}, {"SHM", LOG_SHM},
                                         {"NET", LOG_NET},       {"ENV", LOG_ENV}, {"ALL", LOG_ALL},
                                         {"TUNING", LOG_TUNING}, {NULL, 0}};
    if (!text)
        return LOG_INIT | LOG_ENV;
    bool inverted = *text == '^';
    unsigned listed = 0;
    for (text += inverted; *text; text += strspn(text, ",")) {
        size_t length = strcspn(text, ",");
        listed |= look_up(names, text, length);
        text += length;
    }
    return inverted ? LOG_ALL & ~listed : listed;
}

static void expand(const char *pattern, char path[PATH_MAX])
{
    for (*path = '\0'; *pattern; pattern++) {
        size_t used = strlen(path);
        bool is_escape = pattern[0] == '%' && pattern[1] && strchr("hp%", pattern[1]);
        pattern += is_escape;
        if (is_escape && *pattern == 'h')
            sim_format(path + used, PATH_MAX - used, "%s", state.host);
        else if (is_escape && *pattern == 'p')
            sim_format(path + used, PATH_MAX - used, "%d", (int)getpid());
        else
            sim_format(path + used, PATH_MAX - used, "%c", *pattern);
    }
}

static void read_state(void)
{
    state.level = parse_level(nccl_variable("NCCL_DEBUG"));
    state.subsystems = parse_subsystems(nccl_variable("NCCL_DEBUG_SUBSYS"));
    const char *hostname = sim_settings()->hostname;
    sim_format(state.host, sizeof state.host, "%.*s", (int)strcspn(hostname, "."), hostname);
    state.file = stdout;
    const char *pattern = nccl_variable("NCCL_DEBUG_FILE");
    if (!pattern || state.level <= VERSION)
        return;
    char path[PATH_MAX];
    expand(pattern, path);
    FILE *file = fopen(path, "w");
    if (file) {
        setlinebuf(file);
        state.file = file;
    }
}

static enum level level(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, read_state), "pthread_once");
    return state.level;
}

// Like NCCL, it carries on if the log cannot be written.
static void put(const char *opening, const char *label, const char *text)
{
    (void)fprintf(state.file, "%s%s:%d:%d [%d] %s %s\n", opening, state.host, (int)getpid(),
                  (int)gettid(), sim_current_device(), label, text);
}

void log_version(int rank)
{
    static atomic_bool was_shown;
    bool is_old = !library_is_since(22, 0);
    if (level() == NONE || (is_old && rank != 0) || atomic_exchange(&was_shown, true))
        return;
    int version = library_version();
    char text[LINE_SIZE];
#if SIM_IS_RCCL
    sim_format(text, sizeof text,
               "RCCL version : %d.%d.%d-simulated\nHIP version  : %d.%d\nROCm version : simulated\n"
               "Hostname     : %s\nLibrccl path : librccl.so.1",
               version / 10000, version / 100 % 100, version % 100, HIP_VERSION_MAJOR,
               HIP_VERSION_MINOR, state.host);
#else
    sim_format(text, sizeof text, "NCCL version %d.%d.%d+cuda%d.%d", version / 10000,
               version / 100 % 100, version % 100, CUDART_VERSION / 1000,
               CUDART_VERSION % 1000 / 10);
#endif
    if (is_old || level() < INFO) {
        FILE *file = is_old ? stdout : state.file;
        (void)fprintf(file, "%s\n", text);
        (void)fflush(file);
    }
    if (level() == INFO && (!is_old || state.file != stdout))
        put("", "NCCL INFO", text);
}

void ncclResetDebugInit(void)
{
    // An older library has no such symbol, and so goes on as it was.
    if (!library_is_since(24, 0) || level() == NONE)
        return;
    if (state.file != stdout)
        sim_require(fclose(state.file), "fclose");
    read_state();
}

bool log_has(unsigned subsystems)
{
    return level() == INFO && subsystems & state.subsystems;
}

void log_info(unsigned subsystems, const char *format, ...)
{
    if (!log_has(subsystems))
        return;
    char text[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sim_require(length < 0 ? -1 : 0, "vsnprintf");
    put("", "NCCL INFO", text);
}

void log_warning(const char *text)
{
    if (level() < WARN)
        return;
    char opening[64];
    struct tm now;
    if (!localtime_r(&(time_t){time(NULL)}, &now) ||
        !strftime(opening, sizeof opening, "\n[%F %T] ", &now))
        sim_die("cannot tell the time");
    put(opening, "simulator.c:1 NCCL WARN", text);
}
