// The shared libraries, as a dynamic loader sees them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>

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

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(can_stand_in_for_the_vendor_libraries)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
