#include "tests/programs/common/gpu.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { GRID_BLOCKS = 1024, BLOCK_THREADS = 256 };

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#include <sys/single_threaded.h>

/* A forked child lacks its parent's other threads, so what they held would count as leaked. */
static int had_threads, has_lost_threads;

static void before_fork(void)
{
    __atomic_store_n(&had_threads, !__libc_single_threaded, __ATOMIC_RELAXED);
}

static void after_fork_in_child(void)
{
    has_lost_threads |= had_threads;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, NULL, after_fork_in_child);
}

__attribute__((visibility("default"))) int __lsan_is_turned_off(void)
{
    return has_lost_threads;
}
#endif

void die(int status, const char *format, ...)
{
    /* Never released: only one thread may call exit. */
    static pthread_mutex_t dying = PTHREAD_MUTEX_INITIALIZER;
    va_list arguments;

    pthread_mutex_lock(&dying);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(status);
}

void gpu_check(CUresult result, const char *what)
{
    const char *name = NULL;

    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    die(result == CUDA_ERROR_OUT_OF_MEMORY ? EXIT_OUT_OF_MEMORY : EXIT_FAILURE, "%s: %s (%d)", what,
        name ? name : "unknown error", result);
}

CUcontext gpu_open(int device)
{
    CUcontext context;
    CUresult result = cuInit(0);

    if (result != CUDA_SUCCESS)
        die(EXIT_NO_DEVICE, "no usable device: cuInit returned %d", result);
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    return context;
}

CUmodule gpu_module(const char *ptx)
{
    CUmodule module;

    CHECK(cuModuleLoadData(&module, ptx));
    return module;
}

CUfunction gpu_function(CUmodule module, const char *name)
{
    CUfunction function;

    CHECK(cuModuleGetFunction(&function, module, name));
    return function;
}

void gpu_launch(CUfunction function, CUstream stream, void **parameters)
{
    CHECK(cuLaunchKernel(function, GRID_BLOCKS, 1, 1, BLOCK_THREADS, 1, 1, 0, stream, parameters,
                         NULL));
}
