// What the simulated matrix libraries share. The product is really computed.
#ifndef SIM_BLAS_H
#define SIM_BLAS_H

#include <stdbool.h>

struct blas_handle {
    int device;
    void *stream;
};

// A library's numbers for what can go wrong.
struct blas_codes {
    int not_started, device_failed, not_supported, invalid;
};

// Of bfloat16 into float32, with the first factor transposed.
struct blas_product {
    const void *a, *b;
    void *c;
    int m, n, k;
    bool is_simulated; // the rest of the call has that form
};

int blas_create(const char *function, const struct blas_codes *codes, struct blas_handle **handle);
int blas_destroy(const char *function, struct blas_handle *handle);
int blas_set_stream(const char *function, struct blas_handle *handle, void *stream);
int blas_multiply(const char *function, const struct blas_codes *codes,
                  const struct blas_handle *handle, const struct blas_product *product);

#endif
