/* CUDA IPC, for memory of ours. The driver's own goes to the driver. */
#include "hooks/cuda/hook.h"
#include "hooks/cuda/ipc_handle.h"

TS_CUDA_HOOK(cuIpcGetMemHandle, (CUipcMemHandle * handle, CUdeviceptr address), (handle, address))
{
    struct ts_key key;

    if (!handle || !ts_enter_if_started())
        return real(handle, address);

    enum ts_status status = ts_export(address, &key);

    ts_leave();
    if (status == TS_PASS)
        return real(handle, address);
    if (status == TS_OK)
        *handle = ts_cuda_ipc_handle(&key);
    return status == TS_FAILED ? CUDA_ERROR_INVALID_VALUE : ts_cuda_result(status);
}

/* Peers of the context that opens memory reach it, and so do peers of the device that has it. */
static void admit_peers(const struct ts_origin *origin, int owner)
{
    for (int device = 0; device < TS_MAX_DEVICES; device++)
        if (device != owner && ts_cuda_can_reach(device, owner))
            ts_imports_admit(origin->vendor, owner, device);
}

static CUresult open_ours(CUdeviceptr *address, const struct ts_origin *origin,
                          const struct ts_key *key)
{
    struct ts_allocation opened;
    enum ts_status status;
    bool entered = ts_enter();

    do
        status = ts_import_open(origin, key, &opened);
    while (status == TS_FULL && entered && ts_make_room(origin, 0));
    if (entered)
        ts_leave();
    if (status != TS_OK)
        return status == TS_PASS ? CUDA_ERROR_INVALID_HANDLE : ts_cuda_result(status);
    admit_peers(origin, origin->device);
    admit_peers(origin, opened.device);
    *address = opened.address;
    return CUDA_SUCCESS;
}

/* Without a context, the driver has the right error for any handle. */
TS_CUDA_HOOK_AND_V2(cuIpcOpenMemHandle,
                    (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),
                    (address, handle, flags))
{
    struct ts_origin origin;
    struct ts_key key;

    if (!ts_cuda_ipc_key(&handle, &key) || !ts_cuda_origin(&origin))
        return real(address, handle, flags);
    if (!address || flags > CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
        return CUDA_ERROR_INVALID_VALUE;
    return ts_key_is_own(&key) ? CUDA_ERROR_INVALID_CONTEXT : open_ours(address, &origin, &key);
}

TS_CUDA_HOOK(cuIpcCloseMemHandle, (CUdeviceptr address), (address))
{
    enum ts_status status = ts_import_close(address);

    return status == TS_PASS ? real(address) : ts_cuda_result(status);
}
