/* Driver chores for test programs. On failure each says why on stderr and ends the program. */
#ifndef TS_TESTS_PROGRAMS_COMMON_GPU_H
#define TS_TESTS_PROGRAMS_COMMON_GPU_H

#include "tests/emu/cuda/driver.h"

#define MIB ((size_t)1 << 20)

enum { EXIT_USAGE = 2, EXIT_OUT_OF_MEMORY = 3, EXIT_NO_DEVICE = 4 };

/* Opens PTX text that any current driver accepts. */
#define PTX_HEADER ".version 7.0\n.target sm_52\n.address_size 64\n"

/* Sets the registers `i` and `stride` for a loop that shares its elements out among the grid. */
#define PTX_GRID_LOOP                      \
    "  .reg .u32 block, width, lane;\n"    \
    "  .reg .u64 i, stride;\n"             \
    "  mov.u32 block, %ctaid.x;\n"         \
    "  mov.u32 width, %ntid.x;\n"          \
    "  mov.u32 lane, %tid.x;\n"            \
    "  cvt.u64.u32 i, lane;\n"             \
    "  mad.wide.u32 i, block, width, i;\n" \
    "  mov.u32 block, %nctaid.x;\n"        \
    "  mul.wide.u32 stride, block, width;\n"

/* For cuMemCreate. */
#define MEMORY_ON(ordinal)                                               \
    (&(const CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, \
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal}})

#define CHECK(call) gpu_check(call, #call)
void gpu_check(CUresult result, const char *what);

_Noreturn void die(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Initialises the driver, and makes the device's primary context current. */
CUcontext gpu_open(int device);
CUmodule gpu_module(const char *ptx);
CUfunction gpu_function(CUmodule module, const char *name);
/* On a grid that suits PTX_GRID_LOOP. */
void gpu_launch(CUfunction function, CUstream stream, void **parameters);

#endif
