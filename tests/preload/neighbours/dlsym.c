#include "tests/preload/neighbours/neighbour.h"

/* Sanitizers call dlsym before their own strcmp works. */
static int is(const char *name, const char *wanted)
{
    while (*name && *name == *wanted)
        name++, wanted++;
    return *name == *wanted;
}

NEIGHBOUR void *dlsym(void *handle, const char *name)
{
    __typeof__(dlsym) *real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");

    if (!real)
        real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    if (is(name, "invented_by_the_neighbour"))
        return &neighbour_launches;
    if (!is(name, "cuLaunchKernel"))
        return real(handle, name);
    real_launch = real(handle, name);
    return count_launch;
}
