/* Requests to let something else reach device memory. */
#include "hooks/cuda/share.h"

enum ts_status ts_cuda_escape(CUdeviceptr address)
{
    if (!ts_enter_if_started())
        return TS_PASS;
    enum ts_status status = ts_escape(address);
    ts_leave();
    return status;
}

TS_CUDA_HOOK(cuIpcGetMemHandle, (CUipcMemHandle * handle, CUdeviceptr address), (handle, address))
{
    return SHARE(address, real(handle, address), WARN_REFUSED("cuIpcGetMemHandle"));
}

TS_CUDA_HOOK(cuMemGetHandleForAddressRange,
             (void *handle, CUdeviceptr address, size_t bytes, CUmemRangeHandleType type,
              unsigned long long flags),
             (handle, address, bytes, type, flags))
{
    return SHARE(address, real(handle, address, bytes, type, flags), (void)0);
}

TS_CUDA_HOOK(cuMulticastBindAddr,
             (CUmemGenericAllocationHandle group, size_t offset, CUdeviceptr address, size_t bytes,
              unsigned long long flags),
             (group, offset, address, bytes, flags))
{
    return SHARE(address, real(group, offset, address, bytes, flags), (void)0);
}

TS_CUDA_HOOK(cuPointerSetAttribute,
             (const void *value, CUpointer_attribute attribute, CUdeviceptr address),
             (value, attribute, address))
{
    if (attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
        return real(value, attribute, address);
    return SHARE(address, real(value, attribute, address),
                 WARN_REFUSED("CU_POINTER_ATTRIBUTE_SYNC_MEMOPS"));
}
