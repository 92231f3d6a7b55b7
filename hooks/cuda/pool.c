/* Stream-ordered allocation and its pools. */
#include "hooks/cuda/hook.h"

/* A stream or pool may belong to another device than the current one, and a pool to the host. */
static void record_stream_ordered(struct ts_origin origin, CUdeviceptr address, size_t bytes)
{
    unsigned type = CU_MEMORYTYPE_DEVICE;
    int device = origin.device;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    void *answers[] = {&type, &device};

    TS_CU(cuPointerGetAttributes, 2, asked, answers, address);
    if (type != CU_MEMORYTYPE_HOST &&
        (type != CU_MEMORYTYPE_DEVICE || ts_cuda_move_origin(&origin, device)))
        ts_vendor_allocated(&origin, TS_ROUTE_STREAM_ORDERED, address, bytes);
}

/* A captured allocation is a node of the graph, and allocates nothing now. */
#define STREAM_ORDERED_HOOK(name, parameters, arguments)                                     \
    TS_CUDA_STREAM_HOOK(name, _ptsz, parameters, arguments)                                  \
    {                                                                                        \
        struct ts_origin origin;                                                             \
        if (!address ||                                                                      \
            ts_cuda_vendor.stream_is_capturing(ts_cuda_spell_out(stream, default_stream)) || \
            !ts_cuda_enter(&origin))                                                         \
            return real arguments;                                                           \
        CUresult result = TS_CUDA_RETRY(&origin, bytes, real arguments);                     \
        if (result == CUDA_SUCCESS)                                                          \
            record_stream_ordered(origin, *address, bytes);                                  \
        ts_leave();                                                                          \
        return result;                                                                       \
    }

STREAM_ORDERED_HOOK(cuMemAllocAsync, (CUdeviceptr * address, size_t bytes, CUstream stream),
                    (address, bytes, stream))
STREAM_ORDERED_HOOK(cuMemAllocFromPoolAsync,
                    (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
                    (address, bytes, pool, stream))

/* For memory of ours this waits for the device, which is more than stream order asks. A capture
 * may free only the graph's own allocations, and the driver refuses any other. */
TS_CUDA_STREAM_HOOK(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream),
                    (address, stream))
{
    enum ts_status status =
        ts_cuda_vendor.stream_is_capturing(ts_cuda_spell_out(stream, default_stream))
            ? TS_PASS
            : ts_cuda_free_if_ours(address);

    return status == TS_PASS ? real(address, stream) : ts_cuda_result(status);
}
