/* Other interposers, each of which counts launches and gets in by one route. */
#ifndef TS_TESTS_PRELOAD_NEIGHBOURS_NEIGHBOUR_H
#define TS_TESTS_PRELOAD_NEIGHBOURS_NEIGHBOUR_H

#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#define NEIGHBOUR __attribute__((visibility("default")))

#define LAUNCH_PARAMETERS                                                                  \
    (void *kernel, unsigned x, unsigned y, unsigned z, unsigned block_x, unsigned block_y, \
     unsigned block_z, unsigned shared, void *stream, void **parameters, void **extra)
#define LAUNCH_ARGUMENTS \
    (kernel, x, y, z, block_x, block_y, block_z, shared, stream, parameters, extra)

NEIGHBOUR int neighbour_launches;
static int(*real_launch) LAUNCH_PARAMETERS;

static int count_launch LAUNCH_PARAMETERS
{
    neighbour_launches++;
    return real_launch LAUNCH_ARGUMENTS;
}

#endif
