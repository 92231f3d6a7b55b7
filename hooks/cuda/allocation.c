/* Allocating and freeing device memory, and asking how much there is. */
#include "hooks/cuda/hook.h"

static CUresult record(CUresult result, const struct ts_origin *origin, enum ts_route route,
                       const CUdeviceptr *address, uint64_t bytes)
{
    if (result == CUDA_SUCCESS && bytes)
        ts_vendor_allocated(origin, route, *address, bytes);
    return result;
}

static bool is_capturing(CUstream stream)
{
    CUstreamCaptureStatus status;

    return TS_CU(cuStreamIsCapturing, stream, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* For memory on a device that the call names. Returns false for a device that cannot be ours. */
static bool move_origin(struct ts_origin *origin, int device)
{
    if (device != origin->device)
        *origin = (struct ts_origin){origin->vendor, device, NULL};
    return device >= 0 && device < TS_MAX_DEVICES;
}

TS_CUDA_HOOK(cuMemAlloc_v2, (CUdeviceptr * address, size_t bytes), (address, bytes))
{
    struct ts_origin origin;
    uint64_t ours;
    CUresult result;

    if (!address || !bytes || !ts_cuda_enter(&origin))
        return real(address, bytes);

    enum ts_status status = ts_allocate(&origin, bytes, &ours);
    if (status == TS_PASS) {
        result = TS_CUDA_RETRY(&origin, bytes, real(address, bytes));
        record(result, &origin, TS_ROUTE_PLAIN, address, bytes);
    } else {
        result = ts_cuda_result(status);
        if (status == TS_OK)
            *address = ours;
    }
    ts_leave();
    return result;
}

TS_CUDA_HOOK(cuMemAllocPitch_v2,
             (CUdeviceptr * address, size_t *pitch, size_t width, size_t rows, unsigned element),
             (address, pitch, width, rows, element))
{
    struct ts_origin origin;

    if (!address || !pitch || !ts_cuda_enter(&origin))
        return real(address, pitch, width, rows, element);

    CUresult result =
        TS_CUDA_RETRY(&origin, width * rows, real(address, pitch, width, rows, element));
    if (result == CUDA_SUCCESS)
        record(result, &origin, TS_ROUTE_PITCHED, address, *pitch * rows);
    ts_leave();
    return result;
}

TS_CUDA_HOOK(cuMemAllocManaged, (CUdeviceptr * address, size_t bytes, unsigned flags),
             (address, bytes, flags))
{
    struct ts_origin origin;

    if (!address || !ts_cuda_enter(&origin))
        return real(address, bytes, flags);

    CUresult result = TS_CUDA_RETRY(&origin, bytes, real(address, bytes, flags));
    record(result, &origin, TS_ROUTE_MANAGED, address, bytes);
    ts_leave();
    return result;
}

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
        (type != CU_MEMORYTYPE_DEVICE || move_origin(&origin, device)))
        record(CUDA_SUCCESS, &origin, TS_ROUTE_STREAM_ORDERED, &address, bytes);
}

/* A captured allocation is a node of the graph, and allocates nothing now. */
#define STREAM_ORDERED_HOOK(name, parameters, arguments)                           \
    TS_CUDA_STREAM_HOOK(name, _ptsz, parameters, arguments)                        \
    {                                                                              \
        struct ts_origin origin;                                                   \
        if (!address || is_capturing(ts_cuda_spell_out(stream, default_stream)) || \
            !ts_cuda_enter(&origin))                                               \
            return real arguments;                                                 \
        CUresult result = TS_CUDA_RETRY(&origin, bytes, real arguments);           \
        if (result == CUDA_SUCCESS)                                                \
            record_stream_ordered(origin, *address, bytes);                        \
        ts_leave();                                                                \
        return result;                                                             \
    }

STREAM_ORDERED_HOOK(cuMemAllocAsync, (CUdeviceptr * address, size_t bytes, CUstream stream),
                    (address, bytes, stream))
STREAM_ORDERED_HOOK(cuMemAllocFromPoolAsync,
                    (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
                    (address, bytes, pool, stream))

TS_CUDA_HOOK(cuMemCreate,
             (CUmemGenericAllocationHandle * handle, size_t bytes,
              const CUmemAllocationProp *properties, unsigned long long flags),
             (handle, bytes, properties, flags))
{
    struct ts_origin origin;
    CUresult result;

    if (!handle || !properties || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        !ts_cuda_enter_anywhere(&origin))
        return real(handle, bytes, properties, flags);

    if (move_origin(&origin, properties->location.id)) {
        result = TS_CUDA_RETRY(&origin, bytes, real(handle, bytes, properties, flags));
        record(result, &origin, TS_ROUTE_MAPPED, handle, bytes);
    } else {
        result = real(handle, bytes, properties, flags);
    }
    ts_leave();
    return result;
}

TS_CUDA_HOOK(cuMemRelease, (CUmemGenericAllocationHandle handle), (handle))
{
    if (ts_enter_if_started()) {
        ts_vendor_releasing(handle);
        ts_leave();
    }
    return real(handle);
}

/* Needs no context: memory of ours must never reach the driver's free. */
static enum ts_status free_if_ours(CUdeviceptr address)
{
    if (!address || !ts_enter_if_started())
        return TS_PASS;
    enum ts_status status = ts_free(address);
    ts_leave();
    return status;
}

TS_CUDA_HOOK(cuMemFree_v2, (CUdeviceptr address), (address))
{
    enum ts_status status = free_if_ours(address);

    return status == TS_PASS ? real(address) : ts_cuda_result(status);
}

/* For memory of ours this waits for the device, which is more than stream order asks. A capture
 * may free only the graph's own allocations, and the driver refuses any other. */
TS_CUDA_STREAM_HOOK(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream),
                    (address, stream))
{
    enum ts_status status =
        is_capturing(ts_cuda_spell_out(stream, default_stream)) ? TS_PASS : free_if_ours(address);

    return status == TS_PASS ? real(address, stream) : ts_cuda_result(status);
}

/* Either pointer may be NULL. The driver is asked for both figures, as the shim needs both. */
TS_CUDA_HOOK(cuMemGetInfo_v2, (size_t * free_bytes, size_t *total_bytes), (free_bytes, total_bytes))
{
    struct ts_origin origin;
    size_t free_now, total;

    if (!ts_cuda_enter(&origin))
        return real(free_bytes, total_bytes);

    CUresult result = real(&free_now, &total);
    if (result == CUDA_SUCCESS) {
        ts_adjust_memory_info(origin.vendor, origin.device, &free_now, &total);
        if (free_bytes)
            *free_bytes = free_now;
        if (total_bytes)
            *total_bytes = total;
    }
    ts_leave();
    return result;
}

TS_CUDA_HOOK(cuDeviceTotalMem_v2, (size_t * bytes, CUdevice device), (bytes, device))
{
    struct ts_origin origin;
    CUresult result = real(bytes, device);

    if (result == CUDA_SUCCESS && device < TS_MAX_DEVICES && ts_cuda_enter_anywhere(&origin)) {
        ts_adjust_memory_info(origin.vendor, device, NULL, bytes);
        ts_leave();
    }
    return result;
}
