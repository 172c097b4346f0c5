// Error texts.
#include "core/support.h"
#include "cuda/runtime.h"

#define DESCRIBE(code, text) \
    {                        \
        code, #code, text    \
    }

static const struct description {
    cudaError_t code;
    const char *name;
    const char *text;
} descriptions[] = {
    DESCRIBE(cudaSuccess, "no error"),
    DESCRIBE(cudaErrorInvalidValue, "invalid argument"),
    DESCRIBE(cudaErrorMemoryAllocation, "out of memory"),
    DESCRIBE(cudaErrorInitializationError, "initialization error"),
    DESCRIBE(cudaErrorInvalidConfiguration, "invalid launch configuration"),
    DESCRIBE(cudaErrorInvalidMemcpyDirection, "invalid copy direction"),
    DESCRIBE(cudaErrorStubLibrary, "the CUDA driver is a stub library"),
    DESCRIBE(cudaErrorInsufficientDriver, "the CUDA driver is missing or older than the runtime"),
    DESCRIBE(cudaErrorDevicesUnavailable, "the device is busy or unavailable"),
    DESCRIBE(cudaErrorMissingConfiguration, "the launch has no configuration"),
    DESCRIBE(cudaErrorInvalidDeviceFunction, "invalid device function"),
    DESCRIBE(cudaErrorNoDevice, "no CUDA device is visible"),
    DESCRIBE(cudaErrorInvalidDevice, "invalid device ordinal"),
    DESCRIBE(cudaErrorMapBufferObjectFailed, "mapping of buffer object failed"),
    DESCRIBE(cudaErrorNoKernelImageForDevice, "no kernel image fits the device"),
    DESCRIBE(cudaErrorECCUncorrectable, "uncorrectable ECC error"),
    DESCRIBE(cudaErrorUnsupportedLimit, "the limit is not supported"),
    DESCRIBE(cudaErrorNvlinkUncorrectable, "uncorrectable NVLink error"),
    DESCRIBE(cudaErrorUnsupportedPtxVersion, "the PTX is newer than the driver"),
    DESCRIBE(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    DESCRIBE(cudaErrorIllegalState, "the operation is not possible in the present state"),
    DESCRIBE(cudaErrorNotReady, "device not ready"),
    DESCRIBE(cudaErrorIllegalAddress, "illegal memory access"),
    DESCRIBE(cudaErrorLaunchTimeout, "the launch timed out"),
    DESCRIBE(cudaErrorHostMemoryAlreadyRegistered, "the memory is already registered"),
    DESCRIBE(cudaErrorHostMemoryNotRegistered, "the memory is not registered"),
    DESCRIBE(cudaErrorMisalignedAddress, "misaligned address"),
    DESCRIBE(cudaErrorInvalidPc, "invalid program counter"),
    DESCRIBE(cudaErrorLaunchFailure, "launch failure"),
    DESCRIBE(cudaErrorNotSupported, "operation not supported"),
    DESCRIBE(cudaErrorSystemNotReady, "the system is not ready"),
    DESCRIBE(cudaErrorSystemDriverMismatch, "the user-space and kernel drivers differ"),
    DESCRIBE(cudaErrorCompatNotSupportedOnDevice, "the device lacks forward compatibility"),
    DESCRIBE(cudaErrorStreamCaptureUnsupported, "not permitted while a stream is capturing"),
    DESCRIBE(cudaErrorStreamCaptureInvalidated, "an earlier error invalidated the capture"),
    DESCRIBE(cudaErrorCapturedEvent, "the event was last recorded in a capture"),
    DESCRIBE(cudaErrorStreamCaptureWrongThread, "another thread began the capture"),
    DESCRIBE(cudaErrorUnknown, "unknown error"),
};

static const struct description *describe(cudaError_t code)
{
    static const struct description unlisted = {.name = "unrecognized error code",
                                                .text = "unrecognized error code"};
    for (size_t i = 0; i < SIM_LENGTH(descriptions); i++)
        if (descriptions[i].code == code)
            return &descriptions[i];
    return &unlisted;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return describe(error)->name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return describe(error)->text;
}
