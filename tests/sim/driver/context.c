#include "driver/context.h"

#include "core/settings.h"

#include <cuda.h>

static char contexts[SIM_MAX_DEVICES];
static _Thread_local CUcontext current;

void sim_bind_context(int device)
{
    current = (CUcontext)&contexts[device];
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    if (!pctx)
        return CUDA_ERROR_INVALID_VALUE;
    *pctx = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx)
{
    current = ctx;
    return CUDA_SUCCESS;
}
