/* What graph nodes share with the calls that submit the same work to a stream. */
#ifndef TS_TESTS_EMU_CUDA_OPERATIONS_H
#define TS_TESTS_EMU_CUDA_OPERATIONS_H

#include "tests/emu/cuda/front.h"
#include "tests/emu/cuda/ptx.h"

/* `handle` is a CUfunction or a CUkernel. The payload lasts until the lock is let go, or the next
 * call. */
CUresult cuda_kernel_operation(const CUlaunchConfig *config, void *handle, void **parameters,
                               void **extra, struct emu_operation *operation);
/* NULL if the kernel is gone. *context is NULL for a CUkernel. */
const struct ptx_signature *cuda_kernel_signature(const void *handle, CUcontext *context);

/* Does not look at what is mapped. */
CUresult cuda_copy_operation(const CUDA_MEMCPY3D *copy, struct emu_operation *operation);

#endif
