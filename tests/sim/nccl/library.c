// The version, and errors.
#include "nccl/library.h"

#include "nccl/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LAST_ERROR_SIZE = 1024 };

// As in NCCL: one for the process, and never cleared.
static char last_error[LAST_ERROR_SIZE];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

int library_version(void)
{
    int chosen = sim_settings()->nccl_version;
    return chosen ? chosen : NCCL_VERSION_CODE;
}

ncclResult_t library_fail(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char text[LAST_ERROR_SIZE] = "";
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sim_require(length < 0 ? -1 : 0, "vsnprintf");
    sim_lock(&mutex);
    // Every poll of a failed communicator comes here.
    bool is_new = strcmp(text, last_error) != 0;
    memcpy(last_error, text, sizeof text);
    sim_unlock(&mutex);
    if (is_new)
        log_warning(text);
    return (ncclResult_t)code;
}

ncclResult_t library_injected(const char *function, int code)
{
    return code ? library_fail(code, "simulated error in %s", function) : ncclSuccess;
}

ncclResult_t library_enter(const char *function)
{
    return library_injected(function, sim_strike_host_call(function, 0));
}

ncclResult_t library_device_status(const char *function, int device)
{
    cudaError_t error = (cudaError_t)sim_device_error(device);
    if (!error)
        return ncclSuccess;
    return library_fail(ncclUnhandledCudaError, "%s: CUDA failure '%s'", function,
                        cudaGetErrorString(error));
}

ncclResult_t library_team_status(const struct team *team)
{
    const struct error_cell *error = team_error(team);
    return error ? library_fail(error->code, "%s", error->text) : ncclSuccess;
}

ncclResult_t ncclGetVersion(int *version)
{
    ncclResult_t result = library_enter(__func__);
    if (result)
        return result;
    if (!version)
        return library_fail(ncclInvalidArgument, "%s: the pointer is null", __func__);
    *version = library_version();
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        "no error",         "unhandled cuda error", "unhandled system error",  "internal error",
        "invalid argument", "invalid usage",        "remote or network error", "in progress",
        "timeout",
    };
    return (size_t)result < SIM_LENGTH(texts) ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t comm)
{
    (void)comm;
    static _Thread_local char copy[LAST_ERROR_SIZE];
    sim_lock(&mutex);
    memcpy(copy, last_error, sizeof copy);
    sim_unlock(&mutex);
    return copy;
}

void library_require(const char *function, int minor, int patch)
{
    if (!library_is_since(minor, patch))
        sim_die("%s does not exist in NCCL %d", function, library_version());
}
