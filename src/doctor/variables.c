#include "doctor/variables.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <fnmatch.h>
#include <string.h>

enum { LONGEST_NAME = 64, LONGEST_VALUE = 96 };

// Lists of patterns, separated by spaces.
static const char OF_MPI[] =
    "UCX_* FI_* OMPI_MCA_pml* OMPI_MCA_btl* OMPI_MCA_mtl* OMPI_MCA_coll* I_MPI_FABRICS "
    "I_MPI_OFI_PROVIDER MPICH_GPU_SUPPORT_ENABLED CUDA_LAUNCH_BLOCKING";
static const char *const OF_LIBRARY[] = {
    [LIBRARY_MPI] = "",
    [LIBRARY_NCCL] = "NCCL_* OFI_NCCL_* CUDA_DEVICE_ORDER CUDA_DEVICE_MAX_CONNECTIONS",
    [LIBRARY_HCCL] = "HCCL_* HCL_* HABANA_*",
};

static const char MAY_DIFFER[] =
    "*DEBUG* *_LOG* *_DUMP* *_PROFILE* *_FILE *_PATH *_DIR *_HOME *_ROOT *_PREFIX *_VERSION *_LIB* "
    "*_INC *_INCLUDE* *_IFNAME *_IFACE *_HCA *_GID_INDEX *_DEVICES *_MODULES *_ADDR *_CPUSET "
    "*_DEV *_DEVICE_NAME *_if_include *_if_exclude NCCL_HOSTID NCCL_IGNORE_CPU_AFFINITY "
    "NCCL_IB_ADDR_RANGE CUDA_DEVICE_ORDER "
    // What Kubernetes sets for a service with a name such as nccl-test, if it is older than the
    // pod.
    "*_SERVICE_HOST *_PORT *_SERVICE_PORT_* *_PORT_[0-9]*";

// Whole names only: a pattern would let through whatever a site invents.
static const char HARMLESS[] =
    "NCCL_ALGO NCCL_PROTO NCCL_BUFFSIZE NCCL_LL_BUFFSIZE NCCL_LL128_BUFFSIZE NCCL_NTHREADS "
    "NCCL_NCHANNELS_PER_NET_PEER NCCL_MIN_P2P_NCHANNELS NCCL_LOCAL_REGISTER "
    "NCCL_MIN_NCHANNELS NCCL_MAX_NCHANNELS NCCL_MIN_CTAS NCCL_MAX_CTAS NCCL_P2P_NET_CHUNKSIZE "
    "NCCL_P2P_LL_THRESHOLD NCCL_NET NCCL_NET_PLUGIN NCCL_TUNER_PLUGIN NCCL_NET_GDR_LEVEL "
    "NCCL_NET_GDR_READ NCCL_IB_DISABLE NCCL_IB_HCA NCCL_IB_GID_INDEX NCCL_IB_TC NCCL_IB_SL "
    "NCCL_IB_TIMEOUT NCCL_IB_RETRY_CNT NCCL_IB_QPS_PER_CONNECTION NCCL_IB_SPLIT_DATA_ON_QPS "
    "NCCL_IB_PCI_RELAXED_ORDERING NCCL_IB_ADAPTIVE_ROUTING NCCL_IB_MERGE_NICS NCCL_P2P_DISABLE "
    "NCCL_P2P_LEVEL NCCL_SHM_DISABLE NCCL_NVLS_ENABLE NCCL_MNNVL_ENABLE NCCL_COLLNET_ENABLE "
    "NCCL_CUMEM_ENABLE NCCL_CUMEM_HOST_ENABLE NCCL_RUNTIME_CONNECT NCCL_CROSS_NIC NCCL_PXN_DISABLE "
    "NCCL_SOCKET_FAMILY NCCL_SOCKET_IFNAME NCCL_SOCKET_NTHREADS NCCL_NSOCKS_PERTHREAD NCCL_COMM_ID "
    "NCCL_COMM_BLOCKING NCCL_LAUNCH_MODE NCCL_RAS_ENABLE NCCL_RAS_ADDR NCCL_MULTI_RANK_GPU_ENABLE "
    "NCCL_HOSTID "
    "NCCL_IGNORE_CPU_AFFINITY NCCL_TOPO_FILE NCCL_GRAPH_FILE NCCL_CONF_FILE NCCL_DEBUG "
    "NCCL_DEBUG_FILE NCCL_DEBUG_SUBSYS NCCL_VERSION OFI_NCCL_PROTOCOL CUDA_DEVICE_ORDER "
    "CUDA_DEVICE_MAX_CONNECTIONS CUDA_LAUNCH_BLOCKING HCCL_SOCKET_IFNAME HCCL_COMM_ID "
    "HCCL_OVER_OFI HCCL_GAUDI_DIRECT HCL_HLCP_OPS_TIMEOUT HABANA_VISIBLE_MODULES "
    "HABANA_VISIBLE_DEVICES HABANA_LOGS UCX_TLS UCX_NET_DEVICES UCX_IB_GID_INDEX UCX_RNDV_THRESH "
    "UCX_RNDV_SCHEME UCX_MEMTYPE_CACHE UCX_LOG_LEVEL FI_PROVIDER FI_EFA_USE_DEVICE_RDMA "
    "FI_EFA_FORK_SAFE FI_LOG_LEVEL OMPI_MCA_pml OMPI_MCA_btl OMPI_MCA_mtl OMPI_MCA_coll "
    "OMPI_MCA_btl_tcp_if_include OMPI_MCA_btl_tcp_if_exclude OMPI_MCA_coll_hcoll_enable "
    "I_MPI_FABRICS I_MPI_OFI_PROVIDER MPICH_GPU_SUPPORT_ENABLED";

// Followed by the name and the value, each with its terminator.
struct header {
    uint64_t fingerprint;
    bool is_withheld, is_from_file;
} __attribute__((packed));

static bool is_among(const char *patterns, const char *name)
{
    while (*patterns) {
        char pattern[LONGEST_NAME] = "";
        size_t length = strcspn(patterns, " ");
        memcpy(pattern, patterns, length);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

enum library library_of_backend(const char *backend)
{
    return strcmp(backend, "nccl") == 0   ? LIBRARY_NCCL
           : strcmp(backend, "hccl") == 0 ? LIBRARY_HCCL
                                          : LIBRARY_MPI;
}

bool variable_may_differ(const char *name)
{
    return is_among(MAY_DIFFER, name);
}

bool variable_is_harmless(const char *name)
{
    return is_among(HARMLESS, name);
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

void variables_add(struct variables *variables, enum library library, const char *name,
                   const char *value, bool is_from_file)
{
    if (!(is_among(OF_MPI, name) || is_among(OF_LIBRARY[library], name)) || !is_plain_name(name) ||
        variables_find(variables, name).name)
        return;
    struct header header = {hash_string(0, value), !variable_is_harmless(name), is_from_file};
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

bool variables_next(const struct variables *variables, int *at, struct variable *variable)
{
    if (*at >= variables->length)
        return false;
    struct header header;
    memcpy(&header, variables->packed + *at, sizeof header);
    const char *name = variables->packed + *at + sizeof header, *value = name + strlen(name) + 1;
    *variable =
        (struct variable){name, value, header.fingerprint, header.is_withheld, header.is_from_file};
    *at = (int)(value + strlen(value) + 1 - variables->packed);
    return true;
}

struct variable variables_find(const struct variables *variables, const char *name)
{
    struct variable variable;
    for (int at = 0; variables_next(variables, &at, &variable);)
        if (strcmp(variable.name, name) == 0)
            return variable;
    return (struct variable){.value = ""};
}

bool variables_say(const struct variables *variables, const char *name, const char *value)
{
    return strcasecmp(variables_find(variables, name).value, value) == 0;
}
