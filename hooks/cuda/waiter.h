/* A fence on a whole context, for drivers without cuCtxRecordEvent: a thread that waits for the
 * context. The caller cannot, as a running kernel may be waiting for a launch that waits for it. */
#ifndef TS_HOOKS_CUDA_WAITER_H
#define TS_HOOKS_CUDA_WAITER_H

#include "hooks/cuda/driver.h"

struct ts_cuda_waiter;

/* For the current context. Returns when the wait has ended, or has lasted a second. */
CUresult ts_cuda_waiter_start(struct ts_cuda_waiter **waiter);
/* The result of the wait, or CUDA_ERROR_NOT_READY. */
CUresult ts_cuda_waiter_query(const struct ts_cuda_waiter *waiter);
void ts_cuda_waiter_release(struct ts_cuda_waiter *waiter);

#endif
