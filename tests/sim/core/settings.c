#include "core/settings.h"

#include "core/support.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sim_settings settings;

uint64_t sim_parse_integer(const char *what, const char *text, uint64_t least, uint64_t most)
{
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most)
        sim_die("%s: '%s' is not an integer from %" PRIu64 " to %" PRIu64, what, text, least, most);
    return value;
}

double sim_parse_real(const char *what, const char *text, double least, double most)
{
    char *end = NULL;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= least && value <= most))
        sim_die("%s: '%s' is not a number from %g to %g", what, text, least, most);
    return value;
}

static int integer_variable(const char *name, int fallback, int least, int most)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    return (int)sim_parse_integer(name, text, (uint64_t)least, (uint64_t)most);
}

static double real_variable(const char *name, double fallback, double least)
{
    const char *text = getenv(name);
    return text && *text ? sim_parse_real(name, text, least, 1e9) : fallback;
}

static int launcher_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK",
                                        "SLURM_PROCID"};
    for (size_t i = 0; i < SIM_LENGTH(names); i++) {
        int rank = integer_variable(names[i], -1, 0, INT_MAX);
        if (rank >= 0)
            return rank;
    }
    return 0;
}

// The word keeps a simulated figure from passing for a measurement.
static void read_device_name(void)
{
    const char *name = getenv("DDPSIM_NAME");
    sim_format(settings.device_name, sizeof settings.device_name, "%s", name ? name : "");
    if (*settings.device_name && !strstr(settings.device_name, "simulated"))
        sim_die("DDPSIM_NAME: '%s' lacks the word 'simulated'", settings.device_name);
}

static void read_settings(void)
{
    sim_require(gethostname(settings.hostname, sizeof settings.hostname - 1), "gethostname");
    settings.world_rank = launcher_rank();
    settings.gpus = integer_variable("DDPSIM_GPUS", 0, 0, SIM_MAX_DEVICES);
    settings.amd_gpus = integer_variable("DDPSIM_AMD_GPUS", 0, 0, SIM_MAX_DEVICES);
    settings.gaudis = integer_variable("DDPSIM_GAUDIS", 0, 0, SIM_MAX_GAUDIS);
    read_device_name();
    settings.memory_bytes = SIM_MIB * integer_variable("DDPSIM_MEMORY_MIB", 1024, 1, INT_MAX);
    settings.capability = integer_variable("DDPSIM_CAPABILITY", 90, 10, 999);
    settings.init_error = integer_variable("DDPSIM_INIT_ERROR", 0, 0, 999);
    settings.nccl_version = integer_variable("DDPSIM_NCCL_VERSION", 0, 1000, INT_MAX);
    settings.latency_ns = (uint64_t)(real_variable("DDPSIM_LATENCY_US", 10, 0) * 1000);
    settings.intra_gb_s = real_variable("DDPSIM_INTRA_GB_S", 1, 1e-6);
    settings.inter_gb_s = real_variable("DDPSIM_INTER_GB_S", 0.25, 1e-6);
    // So slow that the smallest sizes take long enough, and cost the CPU next to nothing.
    settings.tflops = real_variable("DDPSIM_TFLOPS", 0.0005, 1e-9);
    settings.pcie_gb_s = real_variable("DDPSIM_PCIE_GB_S", 0.05, 1e-6);
    settings.channel_gb_s = real_variable("DDPSIM_CHANNEL_GB_S", 0, 1e-6);
    settings.print_copies = integer_variable("DDPSIM_PRINT_COPIES", 0, 0, 1);
}

const struct sim_settings *sim_settings(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sim_require(pthread_once(&once, read_settings), "pthread_once");
    return &settings;
}
