/* Allocating and freeing device memory, and asking how much there is. */
#include "hooks/callers.h"
#include "hooks/cuda/hook.h"
#include "hooks/runtime.h"
#include "shim/remap.h"

static const struct ts_runtime unpaged = {.vendor = &ts_cuda_vendor,
                                          .out_of_memory = CUDA_ERROR_OUT_OF_MEMORY};

/* The rest of a hook that has entered for a device that is not paged. Who asks decides whether a
 * cache is flushed first, and a shared runtime asks for everybody from one place. */
#define ALLOCATE_UNPAGED(wish, address, call)                          \
    ({                                                                 \
        void *pointer_ = NULL;                                         \
        int code_ = CUDA_SUCCESS;                                      \
        if (ts_caller_of_runtime)                                      \
            ts_hook_caller = ts_caller_of_runtime;                     \
        while (ts_runtime_allocate(&unpaged, wish, &pointer_, &code_)) \
            if ((code_ = (call)) == CUDA_SUCCESS)                      \
                pointer_ = (void *)*(address);                         \
        if (code_ == CUDA_SUCCESS)                                     \
            *(address) = (uintptr_t)pointer_;                          \
        ts_leave();                                                    \
        (CUresult) code_;                                              \
    })

static CUresult record(CUresult result, const struct ts_origin *origin, enum ts_route route,
                       const CUdeviceptr *address, uint64_t bytes)
{
    if (result == CUDA_SUCCESS && bytes)
        ts_vendor_allocated(origin, route, *address, bytes);
    return result;
}

TS_CUDA_HOOK(cuMemAlloc_v2, (CUdeviceptr * address, size_t bytes), (address, bytes))
{
    struct ts_origin origin;
    uint64_t ours = 0;
    CUresult result;

    if (!address || !bytes || !ts_cuda_enter(&origin))
        return real(address, bytes);
    if (ts_lacks_remapping(&origin)) {
        struct ts_wish wish = {origin, .bytes = bytes};

        return ALLOCATE_UNPAGED(&wish, address, real(address, bytes));
    }

    enum ts_status status = ts_is_communication_code(ts_hook_caller)
                                ? ts_leave_to_vendor(&origin, bytes)
                                : ts_allocate(&origin, TS_ROUTE_PLAIN, bytes, &ours);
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

/* The pitch that the driver would choose, or 0 for a request that it has to judge. */
static uint64_t pitch_for(int device, size_t width, size_t rows, unsigned element)
{
    enum { USUAL_ALIGNMENT = 512 };
    uint64_t alignment =
        ts_cuda_attribute(device, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, USUAL_ALIGNMENT);
    uint64_t widest = ts_cuda_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_PITCH, INT32_MAX);

    if ((element != 4 && element != 8 && element != 16) || !alignment || !rows ||
        rows > UINT32_MAX || width > widest)
        return 0;
    return (width + alignment - 1) / alignment * alignment;
}

TS_CUDA_HOOK(cuMemAllocPitch_v2,
             (CUdeviceptr * address, size_t *pitch, size_t width, size_t rows, unsigned element),
             (address, pitch, width, rows, element))
{
    struct ts_origin origin;
    uint64_t ours;

    if (!address || !pitch || !ts_cuda_enter(&origin))
        return real(address, pitch, width, rows, element);

    uint64_t our_pitch = pitch_for(origin.device, width, rows, element);

    if (our_pitch && ts_lacks_remapping(&origin)) {
        struct ts_wish wish = {origin, TS_ROUTE_PITCHED, .bytes = our_pitch * rows};
        size_t chosen = our_pitch;
        CUresult result = ALLOCATE_UNPAGED(&wish, address, ({
            CUresult own = real(address, &chosen, width, rows, element);
            chosen = own == CUDA_SUCCESS ? chosen : our_pitch;
            wish.bytes = chosen * rows;
            own;
        }));

        if (result == CUDA_SUCCESS)
            *pitch = chosen;
        return result;
    }

    enum ts_status status =
        our_pitch ? ts_allocate(&origin, TS_ROUTE_PITCHED, our_pitch * rows, &ours) : TS_PASS;
    CUresult result = status == TS_PASS ? TS_CUDA_RETRY(&origin, our_pitch * rows,
                                                        real(address, pitch, width, rows, element))
                                        : ts_cuda_result(status);

    if (status == TS_OK) {
        *address = ours;
        *pitch = our_pitch;
    } else if (result == CUDA_SUCCESS) {
        record(result, &origin, TS_ROUTE_PITCHED, address, *pitch * rows);
    }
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

/* Needs no context: memory of ours must never reach the driver's free. */
TS_CUDA_HOOK(cuMemFree_v2, (CUdeviceptr address), (address))
{
    if (!address || !ts_enter_if_started())
        return real(address);

    enum ts_status status = ts_free(&ts_cuda_vendor, address);
    CUresult result = status == TS_PASS ? real(address) : ts_cuda_result(status);

    ts_leave();
    return result;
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
        /* For a paged device too, on which it finds nothing to add. */
        ts_unpaged_memory_info(&origin, &free_now, &total);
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
    CUresult result = real(bytes, device);

    if (result == CUDA_SUCCESS)
        *bytes = ts_reported_total(*bytes);
    return result;
}
