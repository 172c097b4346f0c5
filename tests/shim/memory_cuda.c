/* A CUDA-aware MPI over the simulator. Like a NIC, it reads and writes device memory directly, in
 * no order with any stream. */
#include "memory.h"

#include "core/memory.h"
#include "core/stream.h"
#include "core/support.h"

SHIM_EXPORT int MPIX_Query_cuda_support(void);

int MPIX_Query_cuda_support(void)
{
    return 1;
}

static bool is_user_defined(MPI_Op op)
{
    const MPI_Op own[] = {MPI_OP_NULL, MPI_SUM,  MPI_PROD, MPI_MIN,  MPI_MAX,    MPI_LAND,  MPI_LOR,
                          MPI_LXOR,    MPI_BAND, MPI_BOR,  MPI_BXOR, MPI_MINLOC, MPI_MAXLOC};
    for (size_t i = 0; i < sizeof own / sizeof(MPI_Op); i++)
        if (op == own[i])
            return false;
    return true;
}

static int refuse(int status, const char *reason)
{
    sim_log("MPI: %s", reason);
    return status;
}

int reach_buffer(unsigned char **buffer, size_t bytes, MPI_Op op)
{
    int device = sim_memory_owner(*buffer);
    if (device < 0)
        return MPI_SUCCESS;
    if (is_user_defined(op))
        return refuse(MPI_ERR_OP, "a user-defined operation cannot run on device memory");
    if (sim_device_error(device))
        return refuse(MPI_ERR_OTHER, "the device has failed");
    if (sim_device_frozen(device))
        sim_sleep_until(SIM_NEVER);
    *buffer = sim_memory_view(device, *buffer, bytes);
    return *buffer ? MPI_SUCCESS : refuse(MPI_ERR_BUFFER, "a buffer leaves its allocation");
}
