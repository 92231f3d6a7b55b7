/* What graph nodes share with the hooks of stream memory operations. */
#ifndef TS_HOOKS_CUDA_TOUCH_H
#define TS_HOOKS_CUDA_TOUCH_H

#include "hooks/cuda/hook.h"

/* Returns 1 and fills in one span, or 0 for an operation that names no memory. */
size_t ts_cuda_describe_memory_op(const CUstreamBatchMemOpParams *op, struct ts_span *spans);

#endif
