/* The IPC handle of a block of ours.
 *
 * A process without tiershim gives it to the driver, which has to refuse it. The driver's own
 * handles name a process and a size in bytes 8 to 23, and its kernel objects from byte 48 on. Here
 * those are all zero, so they can name nothing. tests/emu/test_sharing.c asks the driver. */
#ifndef TS_HOOKS_CUDA_IPC_HANDLE_H
#define TS_HOOKS_CUDA_IPC_HANDLE_H

#include "hooks/cuda/abi.h"
#include "shim/ipc.h"

#include <string.h>

struct ts_cuda_ipc_handle {
    char mark[8];
    char zeros[16];
    struct ts_key key;
    char more_zeros[16];
};

_Static_assert(sizeof(struct ts_cuda_ipc_handle) == sizeof(CUipcMemHandle), "it has no padding");

static inline CUipcMemHandle ts_cuda_ipc_handle(const struct ts_key *key)
{
    const struct ts_cuda_ipc_handle ours = {.mark = {'t', 'i', 'e', 'r', 's', 'h', 'i', 'm'},
                                            .key = *key};
    CUipcMemHandle handle;

    memcpy(&handle, &ours, sizeof handle);
    return handle;
}

/* False for a handle of the driver's. */
static inline bool ts_cuda_ipc_key(const CUipcMemHandle *handle, struct ts_key *key)
{
    memcpy(key, handle->reserved + offsetof(struct ts_cuda_ipc_handle, key), sizeof *key);

    CUipcMemHandle ours = ts_cuda_ipc_handle(key);

    return memcmp(handle, &ours, sizeof ours) == 0;
}

#endif
