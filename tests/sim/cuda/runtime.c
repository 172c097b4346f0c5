#include "cuda/runtime.h"

#include "core/support.h"
#include "cuda/inventory.h"

static _Thread_local cudaError_t last_error;

cudaError_t cudaGetLastError(void)
{
    cudaError_t lasting = runtime_enter_device(__func__, 0);
    cudaError_t error = lasting ? lasting : last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t runtime_result(int code)
{
    if (code != cudaSuccess && code != cudaErrorNotReady)
        last_error = (cudaError_t)code;
    return (cudaError_t)code;
}

cudaError_t runtime_refuse(cudaError_t code, const char *function, const char *reason)
{
    sim_log("%s: %s", function, reason);
    return runtime_result(code);
}

cudaError_t runtime_enter(const char *function)
{
    int injected = sim_strike_host_call(function, 0);
    return runtime_result(injected ? injected : sim_inventory()->error);
}

cudaError_t runtime_enter_device(const char *function, uint64_t bytes)
{
    int error = sim_strike_host_call(function, bytes);
    if (!error)
        error = sim_inventory()->error;
    return runtime_result(error ? error : sim_device_error(sim_current_device()));
}

cudaError_t runtime_enter_for(const char *function, int device)
{
    cudaError_t error = runtime_enter(function);
    if (!error && (device < 0 || device >= sim_inventory()->count))
        return runtime_result(cudaErrorInvalidDevice);
    return error;
}
