// The shared libraries, as a dynamic loader sees them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <stdlib.h>

static void can_stand_in_for_the_vendor_libraries(void **state)
{
    (void)state;
    void *cudart = dlopen(SIM_DIRECTORY "/" CUDART_SONAME, RTLD_NOW);
    void *nccl = dlopen(SIM_DIRECTORY "/libnccl.so.2", RTLD_NOW);
    assert_non_null(cudart);
    assert_non_null(nccl);
    assert_ptr_equal(dlopen(CUDART_SONAME, RTLD_NOW | RTLD_NOLOAD), cudart);
    assert_ptr_equal(dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD), nccl);

    assert_non_null(dlvsym(cudart, "cudaMalloc", CUDART_SONAME));
    assert_non_null(dlvsym(cudart, "__cudaRegisterFunction", CUDART_SONAME));
    assert_non_null(dlsym(cudart, "sim_device_to_host_bytes"));
    assert_non_null(dlsym(nccl, "ncclAllReduce"));
    assert_null(dlsym(cudart, "runtime_enter"));
    assert_null(dlsym(nccl, "team_join"));
}

static void the_driver_knows_whether_a_device_was_chosen(void **state)
{
    (void)state;
    assert_int_equal(setenv("DDPSIM_GPUS", "1", 1), 0);
    assert_int_equal(unsetenv("CUDA_VISIBLE_DEVICES"), 0);
    void *cudart = dlopen(SIM_DIRECTORY "/" CUDART_SONAME, RTLD_NOW);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    assert_non_null(cudart);
    assert_non_null(driver);
    int (*set_device)(int) = (int (*)(int))dlsym(cudart, "cudaSetDevice");
    int (*get_context)(void **) = (int (*)(void **))dlsym(driver, "cuCtxGetCurrent");
    void *context = &context;
    assert_int_equal(get_context(&context), 0);
    assert_null(context);
    assert_int_equal(set_device(0), 0);
    assert_int_equal(get_context(&context), 0);
    assert_non_null(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(can_stand_in_for_the_vendor_libraries),
        cmocka_unit_test(the_driver_knows_whether_a_device_was_chosen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
