#include "tests/programs/common/tensor.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static const struct allocator *allocator;

const struct allocator *tensors_start(struct allocator_settings settings)
{
    char program[PATH_MAX], path[PATH_MAX];

    if (!realpath("/proc/self/exe", program))
        die(EXIT_FAILURE, "/proc/self/exe: %m");
    snprintf(path, sizeof path, "%s/framework/libc10_cuda.so", dirname(program));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    allocator = library ? dlsym(library, "caching_allocator") : NULL;
    if (!allocator)
        die(EXIT_FAILURE, "%s", dlerror());
    allocator->configure(settings);
    return allocator;
}

struct tensor tensor_new(uint64_t words, CUstream stream)
{
    struct tensor tensor = {.words = words};
    CUresult result = allocator->allocate(&tensor.address, tensor_bytes(tensor), stream);

    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        die(EXIT_OUT_OF_MEMORY, "out of memory: tried to allocate %.1f MiB with %zu MiB in use",
            (double)tensor_bytes(tensor) / MIB, allocator->figures().live_bytes / MIB);
    gpu_check(result, "allocating a tensor");
    return tensor;
}

void tensor_free(struct tensor *tensor, CUstream also_used_on)
{
    gpu_check(allocator->release(tensor->address, also_used_on), "freeing a tensor");
    *tensor = (struct tensor){0};
}

void tensor_report(CUdeviceptr address, int64_t bytes, size_t reserved)
{
    if (!allocator)
        tensors_start((struct allocator_settings){0});
    allocator->report_foreign(address, bytes, reserved);
}
