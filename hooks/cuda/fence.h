/* The fence operations of struct ts_vendor, made of pooled events. */
#ifndef TS_HOOKS_CUDA_FENCE_H
#define TS_HOOKS_CUDA_FENCE_H

#include "hooks/cuda/driver.h"

enum ts_status ts_cuda_fence_record(void *stream, struct ts_fence **fence);
enum ts_status ts_cuda_fence_record_all(struct ts_fence **fence);
enum ts_status ts_cuda_fence_query(struct ts_fence *fence);
void ts_cuda_fence_release(struct ts_fence *fence);

/* Call before a context is destroyed, and its events with it. Its fences then count as reached. */
void ts_cuda_forget_fences(CUcontext context);

#endif
