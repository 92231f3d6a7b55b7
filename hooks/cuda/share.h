/* For hooks that let something else reach device memory. */
#ifndef TS_HOOKS_CUDA_SHARE_H
#define TS_HOOKS_CUDA_SHARE_H

#include "hooks/cuda/hook.h"
#include "shim/message.h"

/* ts_escape, for a hook that has not entered. */
enum ts_status ts_cuda_escape(CUdeviceptr address);

/* Evaluates `call` once the memory at `address` can no longer move. If the driver still refuses
 * memory of ours, `refused` is evaluated too. */
#define SHARE(address, call, refused)                                                             \
    ({                                                                                            \
        enum ts_status status = ts_cuda_escape(address);                                          \
        CUresult shared = status == TS_OK || status == TS_PASS ? (call) : ts_cuda_result(status); \
        if (status == TS_OK && shared != CUDA_SUCCESS)                                            \
            (refused);                                                                            \
        shared;                                                                                   \
    })

#define WARN_REFUSED(what)                                                                   \
    ({                                                                                       \
        ts_warn_once("the driver refuses %s on memory that tiershim manages; leave such "    \
                     "allocations to the driver with a policy rule that says `place = hbm`", \
                     what);                                                                  \
    })

#endif
