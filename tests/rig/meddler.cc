extern "C" {
#include "tests/rig/meddler.h"
}

#include <cstddef>
#include <dlfcn.h>
#include <stdexcept>

namespace
{

thread_local void (*planned)(void);
thread_local bool planned_after;
void (*at_unload)(void);

/* A look-up on the driver's handle gets tiershim's hook, so each call enters that a second time. */
template <typename... Arguments> int forward(const char *name, Arguments... arguments)
{
    static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    auto real = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
    void (*instead)(void) = planned;

    planned = nullptr;
    if (instead && !planned_after)
        instead();
    int result = real(arguments...);
    if (instead && planned_after)
        instead();
    return result;
}

__attribute__((destructor)) void unload()
{
    if (at_unload)
        at_unload();
}

} // namespace

void meddle(void (*instead)(void), bool after)
{
    planned = instead;
    planned_after = after;
}

void meddler_throw(void)
{
    throw std::runtime_error("meddled");
}

bool meddler_catches(void (*function)(void))
{
    try {
        function();
    } catch (const std::runtime_error &) {
        return true;
    }
    return false;
}

void meddler_at_unload(void (*function)(void))
{
    at_unload = function;
}

extern "C" {

MEDDLER int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                           void *stream, void **parameters, void **extra)
{
    return forward(__func__, kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
                   stream, parameters, extra);
}

MEDDLER int cuMemcpyDtoH_v2(void *to, unsigned long long from, size_t bytes)
{
    return forward(__func__, to, from, bytes);
}

MEDDLER int cuMemAlloc_v2(unsigned long long *address, size_t bytes)
{
    return forward(__func__, address, bytes);
}

MEDDLER int cuMemFree_v2(unsigned long long address)
{
    return forward(__func__, address);
}

MEDDLER int cuMemRelease(unsigned long long handle)
{
    return forward(__func__, handle);
}

MEDDLER int cuDevicePrimaryCtxRetain(void **context, int device)
{
    return forward(__func__, context, device);
}
}
