// The part of cuBLAS that ddpbench calls, against the real header.
#include "blas/blas.h"

#include <cublas_v2.h>

static const struct blas_codes CODES = {CUBLAS_STATUS_NOT_INITIALIZED,
                                        CUBLAS_STATUS_EXECUTION_FAILED, CUBLAS_STATUS_NOT_SUPPORTED,
                                        CUBLAS_STATUS_INVALID_VALUE};

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    return blas_create(__func__, &CODES, (struct blas_handle **)handle);
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    return blas_destroy(__func__, (struct blas_handle *)handle);
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t streamId)
{
    return blas_set_stream(__func__, (struct blas_handle *)handle, streamId);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo)
{
    bool is_simulated = transa == CUBLAS_OP_T && transb == CUBLAS_OP_N && Atype == CUDA_R_16BF &&
                        Btype == CUDA_R_16BF && Ctype == CUDA_R_32F &&
                        computeType == CUBLAS_COMPUTE_32F && algo == CUBLAS_GEMM_DEFAULT &&
                        *(const float *)alpha == 1 && *(const float *)beta == 0 && lda == k &&
                        ldb == k && ldc == m;
    return blas_multiply(__func__, &CODES, (struct blas_handle *)handle,
                         &(struct blas_product){A, B, C, m, n, k, is_simulated});
}
