// NCCL's log, and the choice of network that it shows.
#include "tests/harness.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char text[8192];

// An unnamed file, and a path that leads to it.
static int make_file(char path[32])
{
    int file = memfd_create("log", 0);
    CHECK(file >= 0);
    sim_format(path, 32, "/proc/self/fd/%d", file);
    return file;
}

static void read_back(int file)
{
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    CHECK(length >= 0);
    text[length] = '\0';
}

static int capture_stdout(void)
{
    char path[32];
    int file = make_file(path);
    CHECK(freopen(path, "w", stdout));
    setlinebuf(stdout);
    return file;
}

static void communicate(ncclComm_t comm)
{
    void *buffer = device_alloc(4);
    for (int call = 0; call < 2; call++)
        OK(ncclAllReduce(buffer, buffer, 1, ncclInt32, ncclSum, comm, stream));
    OK(ncclCommDestroy(comm));
}

enum marker {
    IB = 1,
    SOCKET = 2,
    NO_IB_DEVICE = 4,
    VIA_P2P = 8,
    VIA_SHM = 16,
    VIA_IB = 32,
    VIA_SOCKET = 64,
    VERSION = 128,
};

static int markers_in_text(void)
{
    static const char *const markers[] = {"Using network IB\n",
                                          "Using network Socket\n",
                                          "NET/IB : No device found",
                                          "via P2P/",
                                          "via SHM/",
                                          "[send] via NET/IB/0",
                                          "[send] via NET/Socket/0",
                                          "NCCL version 2."};
    int found = 0;
    for (size_t i = 0; i < SIM_LENGTH(markers); i++) {
        const char *first = strstr(text, markers[i]);
        CHECK(!first || !strstr(first + 1, markers[i]));
        found |= first ? 1 << i : 0;
    }
    return found;
}

// expected: the markers.
static void logs(void)
{
    int file = capture_stdout();
    ncclComm_t comm = open_world();
    read_back(file);
    CHECK(!strstr(text, " via "));
    communicate(comm);
    read_back(file);
    EQUAL(markers_in_text(), scenario->expected[0]);
}

static void names_its_file_and_lines(void)
{
    char folder[] = "/tmp/ddpsim-log-XXXXXX", host[64] = "", path[200], line[200];
    CHECK(mkdtemp(folder));
    OK(gethostname(host, sizeof host - 1));
    host[strcspn(host, ".")] = '\0';
    sim_format(path, sizeof path, "%s/%%h.%%p.%%%%.%%q", folder);
    OK(setenv("NCCL_DEBUG_FILE", path, 1));
    ncclComm_t comm = open_world();
    EQUAL(ncclSend(NULL, 1, ncclInt8, 9, comm, stream), ncclInvalidArgument);
    sim_format(path, sizeof path, "%s/%s.%d.%%.%%q", folder, host, getpid());
    FILE *file = fopen(path, "r");
    CHECK(file);
    read_back(fileno(file));
    OK(fclose(file));
    OK(unlink(path));
    OK(rmdir(folder));
    sim_format(line, sizeof line, "\n%s:%d:%d [%d] NCCL INFO Using network IB\n", host, getpid(),
               gettid(), rank);
    CHECK(strstr(text, line));
    CHECK(strstr(text, " NCCL WARN ncclSend: invalid peer\n"));
}

static void reads_a_configuration_file_once(void)
{
    char path[32];
    int settings = make_file(path);
    CHECK(dprintf(settings, "#NCCL_NET=Socket\nNCCL_DEBUG=INFO\nNCCL_IB_DISABLE=1\n") > 0);
    OK(setenv("NCCL_CONF_FILE", path, 1));
    int file = capture_stdout();
    share_id(0);
    CHECK(getenv("NCCL_DEBUG"));
    OK(unsetenv("NCCL_DEBUG"));
    communicate(open_world());
    read_back(file);
    EQUAL(markers_in_text(), VERSION | IB);
}

static void finds_no_network(void)
{
    open_device();
    ncclComm_t comm = NULL;
    EQUAL(ncclCommInitRank(&comm, 1, share_id(0), 0), ncclInvalidUsage);
    CHECK(strstr(ncclGetLastError(NULL), "NET plugin"));
}

static void has_a_name(void)
{
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(strcmp(properties.name, "simulated-H200"));
}

#define IN_A_HOST(settings) .run = logs, .ranks = 2, .environment = (settings)
#define ACROSS(settings) IN_A_HOST("NCCL_DEBUG=INFO " settings), .ranks_per_host = 1

static const struct scenario scenarios[] = {
    {IN_A_HOST("NCCL_DEBUG="), .expected = {0}},
    {IN_A_HOST("NCCL_DEBUG=WARN"), .expected = {VERSION}},
    {IN_A_HOST("NCCL_DEBUG=info"), .expected = {VERSION | IB | VIA_P2P}},
    {IN_A_HOST("NCCL_DEBUG=INFO NCCL_P2P_DISABLE=1"), .expected = {VERSION | IB | VIA_SHM}},
    {IN_A_HOST("NCCL_DEBUG=INFO NCCL_P2P_DISABLE=1 NCCL_SHM_DISABLE=1"),
     .expected = {VERSION | IB | VIA_IB}},
    {ACROSS("DDPSIM_NET=IB"), .expected = {VERSION | IB | VIA_IB}},
    {ACROSS("DDPSIM_NET=Socket"), .expected = {VERSION | NO_IB_DEVICE | SOCKET | VIA_SOCKET}},
    {ACROSS("NCCL_NET=socket"), .expected = {VERSION | SOCKET | VIA_SOCKET}},
    {ACROSS("NCCL_IB_DISABLE=1"), .expected = {VERSION | SOCKET | VIA_SOCKET}},
    {ACROSS("NCCL_DEBUG_SUBSYS=COLL,net"), .expected = {VERSION | VIA_IB}},
    {ACROSS("NCCL_DEBUG_SUBSYS=^INIT,NET"), .expected = {VERSION}},
    {"file and lines", names_its_file_and_lines, .ranks = 2, .environment = "NCCL_DEBUG=INFO"},
    {"configuration file", reads_a_configuration_file_once, .environment = "NCCL_IB_DISABLE=0"},
    {NULL, finds_no_network, .environment = "NCCL_NET=IB DDPSIM_NET=Socket"},
    {NULL, finds_no_network, .environment = "DDPSIM_NET=ib", .signal = SIGABRT},
    {NULL, has_a_name, .environment = "DDPSIM_NAME=simulated-H200"},
    {NULL, has_a_name, .environment = "DDPSIM_NAME=H200", .signal = SIGABRT},
};
const struct suite log_suite = {"log", scenarios, SIM_LENGTH(scenarios)};
