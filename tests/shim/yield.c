// Preloaded under MPICH, which spins while it waits. With more ranks than cores, each call would
// take a time slice.
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef unsigned progress_function(void *worker);

// It is first in LD_PRELOAD, and no part of the set-up that a test gives the product to judge.
__attribute__((constructor)) static void leave_the_environment(void)
{
    const char *list = getenv("LD_PRELOAD");
    if (list && dlsym(RTLD_NEXT, "ucp_worker_progress") &&
        setenv("LD_PRELOAD", list + strcspn(list, " "), 1) != 0)
        abort();
}

__attribute__((visibility("default"))) unsigned ucp_worker_progress(void *worker)
{
    static progress_function *_Atomic real;
    progress_function *progress = atomic_load(&real);
    if (!progress) {
        *(void **)&progress = dlsym(RTLD_NEXT, __func__);
        if (!progress)
            abort();
        atomic_store(&real, progress);
    }
    unsigned events = progress(worker);
    if (events == 0)
        (void)sched_yield();
    return events;
}
