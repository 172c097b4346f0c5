// Preloaded, it fails the FAIL_CALLOC-th call of calloc that libddpbench makes.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own name
void *__libc_calloc(size_t count, size_t size);

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
    static long calls;
    const char *failing = getenv("FAIL_CALLOC");
    Dl_info caller;
    if (failing && dladdr(__builtin_return_address(0), &caller) &&
        strstr(caller.dli_fname, "libddpbench") && ++calls == strtol(failing, NULL, 10))
        return NULL;
    return __libc_calloc(count, size);
}
