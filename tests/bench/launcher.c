/* A job for the tests of bench/hook_cost.py, which launches by each route that a library takes. */
#include "tests/emu/kernel.h"
#include "tests/programs/common/gpu.h"
#include "tests/programs/framework/allocator.h"

#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

typedef __typeof__(cuLaunchKernel) launch_fn;

static CUfunction kernel;
static launch_fn **table;            /* on the heap, like a runtime's */
static volatile uintptr_t disguised; /* which no search for the address finds */

EMU_KERNEL(empty)
{
    (void)launch;
}

EXPORT void launcher_start(void)
{
    gpu_open(0);
    kernel = gpu_function(gpu_module(PTX_HEADER ".visible .entry empty() { ret; }\n"), "empty");
    caching_allocator.configure(
        (struct allocator_settings){.segment_bytes = 20 * MIB, .reports = true});
    if (!(table = malloc(sizeof *table)))
        die(EXIT_OUT_OF_MEMORY, "no memory for the table");
    CHECK(cuGetProcAddress_v2("cuLaunchKernel", (void **)table, 12000, 0, NULL));
    disguised = ~(uintptr_t)*table;
}

static void launch_through(launch_fn *launch)
{
    CHECK(launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

EXPORT void launcher_step(int linked, int from_table, int hidden)
{
    CUdeviceptr tensor;

    CHECK(caching_allocator.allocate(&tensor, 4 * MIB, NULL));
    for (int i = 0; i < linked; i++)
        gpu_launch(kernel, NULL, NULL);
    for (int i = 0; i < from_table; i++)
        launch_through(*table);
    for (int i = 0; i < hidden; i++)
        launch_through((launch_fn *)~disguised);
    CHECK(caching_allocator.release(tensor, NULL));
    CHECK(cuCtxSynchronize());
}

EXPORT void launcher_leak(void)
{
    CUdeviceptr tensor;

    CHECK(caching_allocator.allocate(&tensor, 512, NULL));
}

EXPORT size_t launcher_live_bytes(void)
{
    return caching_allocator.figures().live_bytes;
}
