/* cuGetProcAddress. The driver picks a function by name, version and flags, and returns the very
 * one that it exports for that ABI. So the address picks the hook, and an ABI that we do not know
 * is never mistaken for one that we do. */
#include "hooks/cuda/hook.h"

static CUresult substitute(CUresult result, void **function)
{
    if (result == CUDA_SUCCESS && function)
        *function = ts_hook_for(*function);
    return result;
}

TS_CUDA_HOOK(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
             (name, function, version, flags))
{
    return substitute(real(name, function, version, flags), function);
}

TS_CUDA_HOOK(cuGetProcAddress_v2,
             (const char *name, void **function, int version, cuuint64_t flags,
              CUdriverProcAddressQueryResult *status),
             (name, function, version, flags, status))
{
    return substitute(real(name, function, version, flags, status), function);
}
