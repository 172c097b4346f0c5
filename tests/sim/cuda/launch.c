// Registering kernels and launching them.
#include "cuda/launch.h"

#include "core/support.h"
#include "cuda/runtime.h"
#include "kernels.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#ifndef __HIP_PLATFORM_AMD__
#define HAS_PTX
#include "ptx/grid.h"
#include "ptx/symbols.h"
#endif

enum { MAX_BLOCK_THREADS = 1024, MAX_BLOCK_DEPTH = 64, MAX_SHARED_BYTES = 48 << 10 };

struct registration {
    struct registration *next;
    void **module;
    const void *host_function;
    const char *name;
    const struct sim_kernel *kernel; // from its first launch
};

struct launch {
    struct sim_work work;
    const struct sim_kernel *kernel;
    dim3 grid;
    dim3 block;
    max_align_t values[];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct registration *registrations;

static _Thread_local struct configuration {
    bool pushed;
    dim3 grid;
    dim3 block;
    size_t shared_bytes;
    cudaStream_t stream;
} configuration;

static const struct sim_kernel *kernel_named(const char *name)
{
#ifdef HAS_PTX
    if (ptx_is_given())
        return (const struct sim_kernel *)ptx_kernel_named(name);
#endif
    return sim_find_kernel(name);
}

static const struct sim_kernel *find_kernel(const void *host_function)
{
    sim_lock(&mutex);
    struct registration *entry = registrations;
    while (entry && entry->host_function != host_function)
        entry = entry->next;
    if (entry && !entry->kernel)
        entry->kernel = kernel_named(entry->name);
    const struct sim_kernel *kernel = entry ? entry->kernel : NULL;
    sim_unlock(&mutex);
    return kernel;
}

static bool within(dim3 size, unsigned x, unsigned y, unsigned z)
{
    return size.x >= 1 && size.x <= x && size.y >= 1 && size.y <= y && size.z >= 1 && size.z <= z;
}

static bool fits_device(dim3 grid, dim3 block, size_t shared_bytes)
{
    return within(grid, INT_MAX, UINT16_MAX, UINT16_MAX) &&
           within(block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH) &&
           block.x * block.y * block.z <= MAX_BLOCK_THREADS && shared_bytes <= MAX_SHARED_BYTES;
}

static size_t cells_for(size_t bytes)
{
    return (bytes + sizeof(max_align_t) - 1) / sizeof(max_align_t);
}

static size_t launch_size(const struct sim_kernel *kernel)
{
    size_t cells = 0;
    for (int i = 0; i < kernel->argument_count; i++)
        cells += cells_for(kernel->argument_sizes[i]);
    return sizeof(struct launch) + cells * sizeof(max_align_t);
}

static void *argument_of(struct launch *launch, int index)
{
    max_align_t *value = launch->values;
    for (int i = 0; i < index; i++)
        value += cells_for(launch->kernel->argument_sizes[i]);
    return value;
}

static bool perform_launch(struct sim_work *work)
{
    struct launch *launch = (struct launch *)work;
    void *arguments[SIM_MAX_KERNEL_ARGUMENTS];
    for (int i = 0; i < launch->kernel->argument_count; i++)
        arguments[i] = argument_of(launch, i);
    if (launch->kernel->run)
        return launch->kernel->run(launch->grid, launch->block, arguments);
#ifdef HAS_PTX
    ptx_run_grid((const struct ptx_function *)launch->kernel, launch->grid, launch->block,
                 arguments, sim_stream_device(work->stream));
#endif
    return true;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream)
{
    struct sim_work work;
    cudaError_t error = runtime_prepare(__func__, 0, stream, &work);
    if (error)
        return error;
    const struct sim_kernel *kernel = find_kernel(func);
    if (!kernel)
        return runtime_refuse(cudaErrorInvalidDeviceFunction, __func__,
                              "the kernel is not registered, or its code is missing");
    if (!fits_device(gridDim, blockDim, sharedMem))
        return runtime_refuse(cudaErrorInvalidConfiguration, __func__,
                              "the grid, the block or the shared memory is out of range");
    if (!args && kernel->argument_count > 0)
        return runtime_refuse(cudaErrorInvalidValue, __func__, "the arguments are missing");

    struct launch *launch = sim_allocate(launch_size(kernel));
    launch->work = work;
    launch->work.perform = perform_launch;
    launch->kernel = kernel;
    launch->grid = gridDim;
    launch->block = blockDim;
    for (int i = 0; args && i < kernel->argument_count; i++)
        memcpy(argument_of(launch, i), args[i], kernel->argument_sizes[i]);
    sim_work_submit(&launch->work, launch_size(kernel));
    return cudaSuccess;
}

// Only what NCCL reads, whose structure is shorter. No kernel needs the stack enlarged.
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    cudaError_t error = runtime_enter_device(__func__, 0);
    if (error || !attr || !func)
        return runtime_result(error ? error : cudaErrorInvalidValue);
    attr->localSizeBytes = 0;
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    (void)func, (void)value;
    if (attr != cudaFuncAttributePreferredSharedMemoryCarveout) // only a hint
        return runtime_refuse(cudaErrorNotSupported, __func__, "this attribute is not simulated");
    return runtime_enter_device(__func__, 0);
}

void **__cudaRegisterFatBinary(void *image)
{
    void **module = sim_allocate(sizeof *module);
    *module = image;
    return module;
}

void __cudaRegisterFatBinaryEnd(void **module)
{
    (void)module;
}

char __cudaInitModule(void **module)
{
    return (char)(module != NULL);
}

void __cudaUnregisterFatBinary(void **module)
{
    sim_lock(&mutex);
    for (struct registration **link = &registrations; *link;) {
        struct registration *entry = *link;
        if (entry->module == module) {
            *link = entry->next;
            free(entry);
        } else {
            link = &entry->next;
        }
    }
    sim_unlock(&mutex);
    free(module);
}

void __cudaRegisterFunction(void **module, const char *host_function, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block,
                            dim3 *block_size, dim3 *grid_size, int *warp_size)
{
    (void)device_function, (void)thread_limit, (void)thread, (void)block;
    (void)block_size, (void)grid_size, (void)warp_size;
    struct registration *entry = sim_allocate(sizeof *entry);
    sim_lock(&mutex);
    *entry = (struct registration){registrations, module, host_function, name};
    registrations = entry;
    sim_unlock(&mutex);
}

// Kernels find their variables by name, and no simulated call takes a symbol.
void __cudaRegisterVar(void **module, char *host_variable, char *device_address, const char *name,
                       int is_extern, size_t bytes, int is_constant, int is_global)
{
    (void)module, (void)host_variable, (void)device_address, (void)name;
    (void)is_extern, (void)bytes, (void)is_constant, (void)is_global;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    configuration = (struct configuration){true, grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    if (!configuration.pushed)
        return runtime_result(cudaErrorMissingConfiguration);
    configuration.pushed = false;
    *grid = configuration.grid;
    *block = configuration.block;
    *shared_bytes = configuration.shared_bytes;
    *stream = configuration.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *host_function)
{
    *kernel = host_function;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}
