/* A library that links the driver, as Triton's launchers do. */
#include "tests/preload/interpose/mock.h"

#include <dlfcn.h>

CUresult cuMemFree_v2(CUdeviceptr address);

MOCK_EXPORT CUresult linked_free(CUdeviceptr address, void **used)
{
    *used = (void *)cuMemFree_v2;
    return cuMemFree_v2(address);
}

MOCK_EXPORT void linked_look_up(void *handle, const char *name, void *volatile *found)
{
    *found = dlsym(handle, name);
}
