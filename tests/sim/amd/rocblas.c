// The part of rocBLAS that ddpbench calls. Its header comes only with it, so the numbers are
// spelled out.
#include "blas/blas.h"

#include <stdint.h>

enum { NONE = 111, TRANSPOSE = 112, F32 = 151, BF16 = 168 };
enum { NOT_IMPLEMENTED = 2, INTERNAL_ERROR = 6, INVALID_VALUE = 11 };

static const struct blas_codes CODES = {INTERNAL_ERROR, INTERNAL_ERROR, NOT_IMPLEMENTED,
                                        INVALID_VALUE};

int rocblas_create_handle(struct blas_handle **handle)
{
    return blas_create(__func__, &CODES, handle);
}

int rocblas_destroy_handle(struct blas_handle *handle)
{
    return blas_destroy(__func__, handle);
}

int rocblas_set_stream(struct blas_handle *handle, void *stream)
{
    return blas_set_stream(__func__, handle, stream);
}

int rocblas_gemm_ex(struct blas_handle *handle, int trans_a, int trans_b, int m, int n, int k,
                    const float *alpha, const void *a, int a_type, int lda, const void *b,
                    int b_type, int ldb, const float *beta, const void *c, int c_type, int ldc,
                    void *d, int d_type, int ldd, int compute_type, int algo,
                    int32_t solution_index, uint32_t flags)
{
    bool is_simulated = trans_a == TRANSPOSE && trans_b == NONE && a_type == BF16 &&
                        b_type == BF16 && c_type == F32 && d_type == F32 && compute_type == F32 &&
                        !algo && !solution_index && !flags && *alpha == 1 && *beta == 0 &&
                        lda == k && ldb == k && c == d && ldc == m && ldd == m;
    return blas_multiply(__func__, &CODES, handle,
                         &(struct blas_product){a, b, d, m, n, k, is_simulated});
}
