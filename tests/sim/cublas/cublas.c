// The part of cuBLAS that ddpbench calls, against the real header. The product is really computed.
#include "core/memory.h"
#include "core/settings.h"
#include "core/support.h"
#include "core/work.h"

#include <cublas_v2.h>
#include <stdlib.h>
#include <string.h>

struct cublasContext {
    int device;
    cudaStream_t stream;
};

struct gemm {
    struct sim_work work;
    const uint16_t *a, *b;
    size_t m, n, k;
};

static cublasStatus_t refuse(cublasStatus_t status, const char *function, const char *reason)
{
    sim_log("%s: %s", function, reason);
    return status;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    int error = sim_strike_host_call(__func__, 0);
    if (error || sim_device_error(sim_current_device()))
        return error ? (cublasStatus_t)error : CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = sim_allocate(sizeof **handle);
    (*handle)->device = sim_current_device();
    return CUBLAS_STATUS_SUCCESS;
}

// As in cuBLAS, it waits for the device.
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    int error = sim_strike_host_call(__func__, 0);
    sim_device_drain(handle->device);
    free(handle);
    return (cublasStatus_t)error;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId)
{
    int error = sim_strike_host_call(__func__, 0);
    if (!error)
        handle->stream = streamId;
    return (cublasStatus_t)error;
}

static float *widen(const uint16_t *elements, size_t count)
{
    float *wide = sim_allocate(count * sizeof *wide);
    for (size_t i = 0; i < count; i++)
        memcpy(&wide[i], &(uint32_t){(uint32_t)elements[i] << 16}, sizeof *wide);
    return wide;
}

// In an order of its own, as a real kernel's is: several partial sums, added at the end.
static bool perform_gemm(struct sim_work *work)
{
    enum { LANES = 8 };
    const struct gemm *gemm = (struct gemm *)work;
    float *a = widen(gemm->a, gemm->m * gemm->k), *b = widen(gemm->b, gemm->n * gemm->k);
    float *c = work->output;
    for (size_t column = 0; column < gemm->n; column++)
        for (size_t row = 0; row < gemm->m; row++, c++) {
            float sums[LANES] = {0};
            for (size_t at = 0; at < gemm->k; at += LANES)
                for (size_t lane = 0; lane < LANES; lane++)
                    sums[lane] += a[row * gemm->k + at + lane] * b[column * gemm->k + at + lane];
            *c = 0;
            for (size_t lane = 0; lane < LANES; lane++)
                *c += sums[lane];
        }
    free(a);
    free(b);
    return true;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo)
{
    struct sim_stream *stream = sim_stream_find(handle->stream);
    struct gemm gemm = {.m = (size_t)m, .n = (size_t)n, .k = (size_t)k};
    gemm.work = sim_work_for(__func__, gemm.m * gemm.n * sizeof(float), stream);
    if (gemm.work.effects.code[SIM_ERROR])
        return (cublasStatus_t)gemm.work.effects.code[SIM_ERROR];
    if (sim_device_error(handle->device))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    if (transa != CUBLAS_OP_T || transb != CUBLAS_OP_N || Atype != CUDA_R_16BF ||
        Btype != CUDA_R_16BF || Ctype != CUDA_R_32F || computeType != CUBLAS_COMPUTE_32F ||
        algo != CUBLAS_GEMM_DEFAULT || *(const float *)alpha != 1 || *(const float *)beta != 0 ||
        m < 1 || n < 1 || k < 1 || k % 8 != 0 || lda != k || ldb != k || ldc != m)
        return refuse(CUBLAS_STATUS_NOT_SUPPORTED, __func__, "this form is not simulated");
    gemm.a = sim_memory_view(handle->device, A, gemm.m * gemm.k * sizeof *gemm.a);
    gemm.b = sim_memory_view(handle->device, B, gemm.n * gemm.k * sizeof *gemm.b);
    gemm.work.output = sim_memory_view(handle->device, C, gemm.work.bytes);
    if (!gemm.a || !gemm.b || !gemm.work.output || !stream ||
        sim_stream_device(stream) != handle->device || sim_current_device() != handle->device)
        return refuse(CUBLAS_STATUS_INVALID_VALUE, __func__,
                      "a matrix or the stream is not of the handle's device");
    gemm.work.perform = perform_gemm;
    gemm.work.cost_ns = (uint64_t)(2.0 * m * n * k / (1e3 * sim_settings()->tflops));
    sim_work_submit(memcpy(sim_allocate(sizeof gemm), &gemm, sizeof gemm), sizeof gemm);
    return CUBLAS_STATUS_SUCCESS;
}
