#include "nccl/tuning.h"

#include "nccl/communicator.h"
#include "nccl/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LL_UP_TO = 16 << 10, LL128_UP_TO = 1 << 20, LINE_SIZE = 1024 };

static const char *const ALGORITHM_NAMES[] = {"Tree", "Ring",     "CollNetDirect", "CollNetChain",
                                              "NVLS", "NVLSTree", "PAT",           NULL};
static const char *const PROTOCOL_NAMES[] = {"LL", "LL128", "Simple", NULL};
// From 2.24, each call's line spells them otherwise.
static const char *const LOUD_ALGORITHMS[] = {
    "TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"};
static const char *const LOUD_PROTOCOLS[] = {"LL", "LL128", "SIMPLE"};

static const struct function {
    enum operation_kind kind;
    const char *name;
} FUNCTIONS[] = {
    {OPERATION_BROADCAST, "Broadcast"}, {OPERATION_REDUCE, "Reduce"},
    {OPERATION_ALLGATHER, "AllGather"}, {OPERATION_REDUCE_SCATTER, "ReduceScatter"},
    {OPERATION_ALLREDUCE, "AllReduce"},
};

static const char *name_of(enum operation_kind kind)
{
    for (size_t i = 0; i < SIM_LENGTH(FUNCTIONS); i++)
        if (FUNCTIONS[i].kind == kind)
            return FUNCTIONS[i].name;
    return NULL;
}

bool tuning_applies(enum operation_kind kind)
{
    return name_of(kind) != NULL;
}

static int algorithm_count(void)
{
    return library_is_since(23, 0) ? ALGORITHMS : library_is_since(17, 0) ? PAT : NVLS;
}

static unsigned parse_list(const char *text, const char *const *names)
{
    bool inverted = *text == '^';
    unsigned listed = 0;
    for (text += inverted; *text; text += strspn(text, ",")) {
        size_t length = strcspn(text, ",");
        for (int i = 0; names[i]; i++)
            if (strlen(names[i]) == length && strncasecmp(names[i], text, length) == 0)
                listed |= 1U << i;
        text += length;
    }
    return inverted ? ~listed : listed;
}

static bool has_collnet(void)
{
    return nccl_number("NCCL_COLLNET_ENABLE", 0) != 0;
}

static bool can_use(ncclComm_t comm, enum operation_kind kind, int algorithm, int protocol)
{
    bool is_allreduce = kind == OPERATION_ALLREDUCE;
    bool has_shares = kind == OPERATION_ALLGATHER || kind == OPERATION_REDUCE_SCATTER;
    bool exists = algorithm == RING || (algorithm == TREE && is_allreduce) ||
                  (protocol == SIMPLE &&
                   ((algorithm == NVLS && comm->has_nvls && (comm->nodes == 1 || has_collnet()) &&
                     (is_allreduce || has_shares)) ||
                    (algorithm == NVLS_TREE && comm->has_nvls && comm->nodes > 1 && is_allreduce) ||
                    (algorithm == PAT && comm->local_ranks == 1 && has_shares)));
    return exists && algorithm < algorithm_count() && comm->tuning.algorithms >> algorithm & 1 &&
           comm->tuning.protocols >> protocol & 1;
}

#define EXTEND(line, ...) \
    sim_format((line) + strlen(line), sizeof(line) - strlen(line), __VA_ARGS__)

static void log_block(ncclComm_t comm, int first, int end)
{
    bool is_old = !library_is_since(17, 0);
    char heading[LINE_SIZE] = "", line[LINE_SIZE] = "";
    EXTEND(heading, "%s", is_old ? "Latency/AlgBw |" : "  Algorithm   |");
    for (int cell = first * PROTOCOLS; cell < end * PROTOCOLS; cell++) {
        const char *name = ALGORITHM_NAMES[cell / PROTOCOLS];
        if (is_old)
            EXTEND(heading, " %7s/%6s |", name, PROTOCOL_NAMES[cell % PROTOCOLS]);
        else if (cell % PROTOCOLS == 0)
            EXTEND(heading, " %31s %16s |", name, "");
        EXTEND(line, " %14s |", PROTOCOL_NAMES[cell % PROTOCOLS]);
    }
    log_info(LOG_TUNING, "%s", heading);
    if (!is_old)
        log_info(LOG_TUNING, "  Protocol    |%s", line);
    for (size_t i = 0; i < SIM_LENGTH(FUNCTIONS); i++) {
        sim_format(line, sizeof line, "%13s |", FUNCTIONS[i].name);
        for (int cell = first * PROTOCOLS; cell < end * PROTOCOLS; cell++)
            EXTEND(line, "%8.1f/%6.1f |", 10.0,
                   can_use(comm, FUNCTIONS[i].kind, cell / PROTOCOLS, cell % PROTOCOLS) ? 12.5 : 0);
        log_info(LOG_TUNING, "%s", line);
    }
}

void tuning_start(ncclComm_t comm)
{
    const struct team *team = comm->team;
    const char *algorithms = nccl_variable("NCCL_ALGO"), *protocols = nccl_variable("NCCL_PROTO");
    bool is_ll128_safe = team->board->members[team->rank].identity.has_nvlink;
    comm->tuning.algorithms = algorithms ? parse_list(algorithms, ALGORITHM_NAMES) : ~0U;
    comm->tuning.protocols = protocols       ? parse_list(protocols, PROTOCOL_NAMES)
                             : is_ll128_safe ? ~0U
                                             : ~(1U << LL128);
    int count = algorithm_count(), width = library_is_since(17, 0) ? 3 : count;
    for (int first = 0; team->rank == 0 && team->size > 1 && first < count; first += width)
        log_block(comm, first, first + width < count ? first + width : count);
}

static bool suits(const struct operation *operation, int algorithm)
{
    bool is_sum = operation->op == REDUCE_SUM;
    bool is_extreme = operation->op == REDUCE_MIN || operation->op == REDUCE_MAX;
    bool is_wide_float = operation->type == TYPE_FLOAT32 || operation->type == TYPE_FLOAT64;
    if (!layout_of(operation->kind)->reduces)
        return true;
    if (algorithm == NVLS || algorithm == NVLS_TREE)
        return element_size(operation->type) > 1 && (is_sum || (is_extreme && !is_wide_float));
    return algorithm != PAT || operation->op != REDUCE_AVG;
}

// The table allows more than a call does.
static bool is_refused(ncclComm_t comm, const struct operation *operation, int algorithm)
{
    bool has_sharp_type = operation->type == TYPE_FLOAT32 && operation->op == REDUCE_SUM;
    return !suits(operation, algorithm) ||
           (algorithm == NVLS && comm->nodes > 1 &&
            (operation->kind != OPERATION_ALLREDUCE || !has_sharp_type));
}

static void log_choice(ncclComm_t comm, const struct operation *operation, struct choice choice)
{
    const char *name = name_of(operation->kind);
    uint64_t bytes = operation_bytes(operation);
    bool has_root = operation->kind == OPERATION_BROADCAST || operation->kind == OPERATION_REDUCE;
    if (comm->window && comm->nodes == 1 && !has_root && suits(operation, NVLS))
        log_info(LOG_TUNING, "%s [Symmetric]: %" PRIu64 " Bytes -> Kernel %s_LL nchannels 1", name,
                 bytes, name);
    else if (library_is_since(24, 0))
        log_info(LOG_TUNING, "%s: %" PRIu64 " Bytes -> Algo %s proto %s channel{Lo..Hi}={0..1}",
                 name, bytes, LOUD_ALGORITHMS[choice.algorithm], LOUD_PROTOCOLS[choice.protocol]);
    else if (library_is_since(20, 0))
        log_info(LOG_TUNING, "%" PRIu64 " Bytes -> Algo %d proto %d time 10.000000", bytes,
                 (int)choice.algorithm, (int)choice.protocol);
}

ncclResult_t tuning_choose(ncclComm_t comm, const struct operation *operation,
                           struct choice *choice)
{
    static const enum algorithm FOR_SMALL[] = {RING, TREE, PAT, NVLS, NVLS_TREE},
                                FOR_LARGE[] = {NVLS, NVLS_TREE, RING, TREE, PAT};
    uint64_t bytes = operation_bytes(operation);
    int best = bytes <= LL_UP_TO ? LL : bytes <= LL128_UP_TO ? LL128 : SIMPLE;
    bool is_found = false;
    for (size_t i = 0; !is_found && i < PROTOCOLS * SIM_LENGTH(FOR_SMALL); i++) {
        *choice = (struct choice){(best == SIMPLE ? FOR_LARGE : FOR_SMALL)[i / PROTOCOLS],
                                  (enum protocol)((best + i) % PROTOCOLS)};
        is_found = can_use(comm, operation->kind, choice->algorithm, choice->protocol) &&
                   !is_refused(comm, operation, choice->algorithm) &&
                   !(choice->algorithm == TREE && getenv("DDPSIM_NO_TREE"));
    }
    if (!is_found && library_is_since(24, 0))
        return library_fail(ncclInvalidUsage, "No algorithm/protocol available for function %s",
                            name_of(operation->kind));
    if (!is_found)
        *choice = (struct choice){RING, SIMPLE};
    if (comm->team->rank == 0 && log_has(LOG_TUNING))
        (void)sim_strike_host_call("tuning-log", 0); // so that it can be counted
    if (comm->team->rank == 0)
        log_choice(comm, operation, *choice);
    return ncclSuccess;
}

bool tuning_admits_faults(const struct choice *choice)
{
    const char *wanted = getenv("DDPSIM_FAULT_UNDER");
    char name[64] = "";
    if (choice)
        sim_format(name, sizeof name, "%s/%s", ALGORITHM_NAMES[choice->algorithm],
                   PROTOCOL_NAMES[choice->protocol]);
    return !wanted || strcmp(wanted, name) == 0;
}
