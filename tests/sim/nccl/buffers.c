// NCCL's allocator, and registration.
#include "core/memory.h"
#include "nccl/communicator.h"
#include "nccl/log.h"

enum { MOST_BUFFERS = 16 };
static _Atomic(void *) buffers[MOST_BUFFERS]; // from ncclMemAlloc

static bool replace(void *former, void *next)
{
    for (int i = 0; i < MOST_BUFFERS; i++)
        if (atomic_compare_exchange_strong(&buffers[i], &(void *){former}, next))
            return true;
    return false;
}

ncclResult_t ncclMemAlloc(void **ptr, size_t size)
{
    library_require(__func__, 19, 0);
    ncclResult_t result = library_injected(__func__, sim_strike_host_call(__func__, size));
    if (result)
        return result;
    cudaError_t error = cudaMalloc(ptr, size);
    if (error)
        return library_fail(ncclUnhandledCudaError, "Cuda failure %d '%s'", (int)error,
                            cudaGetErrorString(error));
    if (!replace(NULL, *ptr))
        sim_die("%s: more than %d buffers", __func__, MOST_BUFFERS);
    return ncclSuccess;
}

ncclResult_t ncclMemFree(void *ptr)
{
    library_require(__func__, 19, 0);
    ncclResult_t result = library_enter(__func__);
    if (result)
        return result;
    return replace(ptr, NULL) && cudaFree(ptr) == cudaSuccess
               ? ncclSuccess
               : library_fail(ncclUnhandledCudaError, "%s: not from ncclMemAlloc", __func__);
}

static ncclResult_t enter(const char *function, ncclComm_t comm)
{
    ncclResult_t result = library_enter(function);
    struct team *team = result ? NULL : communicator_acquire(comm);
    if (team)
        team_release(team);
    return team || result
               ? result
               : library_fail(ncclInvalidArgument, "%s: not a live communicator", function);
}

// Switched off, it succeeds and gives no handle.
static ncclResult_t hold(const char *function, void **held, void *buffer, size_t size,
                         void **handle)
{
    if (*held || !sim_memory_view(sim_current_device(), buffer, size))
        return library_fail(ncclInvalidArgument, "%s: a second buffer, or not one of this device",
                            function);
    *handle = *held = nccl_number("NCCL_LOCAL_REGISTER", 1) ? buffer : NULL;
    return ncclSuccess;
}

static ncclResult_t let_go(const char *function, void **held, const void *handle)
{
    if (*held != handle || (handle && sim_memory_owner(handle) < 0))
        return library_fail(ncclInvalidUsage, "%s: not registered, or already freed", function);
    *held = NULL;
    return ncclSuccess;
}

ncclResult_t ncclCommRegister(ncclComm_t comm, void *buff, size_t size, void **handle)
{
    library_require(__func__, 19, 0);
    ncclResult_t result = enter(__func__, comm);
    return result ? result : hold(__func__, &comm->registered, buff, size, handle);
}

ncclResult_t ncclCommDeregister(ncclComm_t comm, void *handle)
{
    ncclResult_t result = enter(__func__, comm);
    return result ? result : let_go(__func__, &comm->registered, handle);
}

#if NCCL_VERSION_CODE < 22700
typedef struct ncclWindow *ncclWindow_t;
#endif

ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void *buff, size_t size, ncclWindow_t *win,
                                    int winFlags)
{
    library_require(__func__, 27, 0);
    ncclResult_t result = enter(__func__, comm);
    if (!result && (winFlags != 1 || !replace(buff, buff)))
        return library_fail(ncclInvalidArgument, "%s: not symmetric, or not from ncclMemAlloc",
                            __func__);
    // Earlier versions then give the handle of a local registration.
    if (!result && comm->nodes > 1 && library_is_since(30, 0)) {
        *win = NULL;
        return ncclSuccess;
    }
    return result ? result : hold(__func__, &comm->window, buff, size, (void **)win);
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t win)
{
    ncclResult_t result = enter(__func__, comm);
    return result ? result : let_go(__func__, &comm->window, win);
}
