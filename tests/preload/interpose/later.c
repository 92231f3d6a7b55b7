/* A second interposer, which takes its real function from the driver's handle. */
#include "tests/preload/interpose/mock.h"

#include <dlfcn.h>

MOCK_EXPORT int later_calls;

MOCK_EXPORT CUresult cuMemFree_v2(CUdeviceptr address)
{
    CUresult (*real)(CUdeviceptr) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemFree_v2");

    later_calls++;
    return real(address);
}
