#include "tests/preload/neighbours/neighbour.h"

NEIGHBOUR int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                                  void *status)
{
    __typeof__(cuGetProcAddress_v2) *real = dlsym(RTLD_NEXT, "cuGetProcAddress_v2");
    int result = real(name, function, version, flags, status);

    if (strcmp(name, "cuLaunchKernel") == 0) {
        real_launch = *function;
        *function = count_launch;
    }
    return result;
}
