#include "blas/blas.h"

#include "core/memory.h"
#include "core/settings.h"
#include "core/support.h"
#include "core/work.h"

#include <stdlib.h>
#include <string.h>

struct gemm {
    struct sim_work work;
    const uint16_t *a, *b;
    size_t m, n, k;
};

static int refuse(int code, const char *function, const char *reason)
{
    sim_log("%s: %s", function, reason);
    return code;
}

int blas_create(const char *function, const struct blas_codes *codes, struct blas_handle **handle)
{
    int error = sim_strike_host_call(function, 0);
    if (error || sim_device_error(sim_current_device()))
        return error ? error : codes->not_started;
    *handle = sim_allocate(sizeof **handle);
    (*handle)->device = sim_current_device();
    return 0;
}

// As in cuBLAS, it waits for the device.
int blas_destroy(const char *function, struct blas_handle *handle)
{
    int error = sim_strike_host_call(function, 0);
    sim_device_drain(handle->device);
    free(handle);
    return error;
}

int blas_set_stream(const char *function, struct blas_handle *handle, void *stream)
{
    int error = sim_strike_host_call(function, 0);
    if (!error)
        handle->stream = stream;
    return error;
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

int blas_multiply(const char *function, const struct blas_codes *codes,
                  const struct blas_handle *handle, const struct blas_product *product)
{
    int m = product->m, n = product->n, k = product->k;
    struct sim_stream *stream = sim_stream_find(handle->stream);
    struct gemm gemm = {.m = (size_t)m, .n = (size_t)n, .k = (size_t)k};
    gemm.work = sim_work_for(function, gemm.m * gemm.n * sizeof(float), stream);
    if (gemm.work.effects.code[SIM_ERROR])
        return gemm.work.effects.code[SIM_ERROR];
    if (sim_device_error(handle->device))
        return codes->device_failed;
    if (!product->is_simulated || m < 1 || n < 1 || k < 1 || k % 8 != 0)
        return refuse(codes->not_supported, function, "this form is not simulated");
    gemm.a = sim_memory_view(handle->device, product->a, gemm.m * gemm.k * sizeof *gemm.a);
    gemm.b = sim_memory_view(handle->device, product->b, gemm.n * gemm.k * sizeof *gemm.b);
    gemm.work.output = sim_memory_view(handle->device, product->c, gemm.work.bytes);
    if (!gemm.a || !gemm.b || !gemm.work.output || !stream ||
        sim_stream_device(stream) != handle->device || sim_current_device() != handle->device)
        return refuse(codes->invalid, function,
                      "a matrix or the stream is not of the handle's device");
    gemm.work.perform = perform_gemm;
    gemm.work.cost_ns = (uint64_t)(2.0 * m * n * k / (1e3 * sim_settings()->tflops));
    sim_work_submit(memcpy(sim_allocate(sizeof gemm), &gemm, sizeof gemm), sizeof gemm);
    return 0;
}
