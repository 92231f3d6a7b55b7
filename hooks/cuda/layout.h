/* Which of a kernel's parameters are large enough to hold a pointer. Any thread may call these. */
#ifndef TS_HOOKS_CUDA_LAYOUT_H
#define TS_HOOKS_CUDA_LAYOUT_H

#include "hooks/cuda/abi.h"

struct ts_cuda_layout {
    CUfunction kernel;
    size_t count;
    struct ts_cuda_parameter {
        uint32_t index, bytes;
    } parameter[];
};

/* `kernel` may be a CUkernel. The layout is never freed. For a kernel launched lately this takes
 * no lock and calls nothing. */
CUresult ts_cuda_layout_of(CUfunction kernel, const struct ts_cuda_layout **layout);

/* Call before kernels are unloaded: the driver gives their addresses to others. */
void ts_cuda_forget_layouts(void);

#endif
