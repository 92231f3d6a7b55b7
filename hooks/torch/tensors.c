/* Tensor lifetimes. PyTorch's allocators report each birth and death to
 * c10::reportMemoryUsageToProfiler in libc10.so, under their own lock. */
#include "hooks/symbol.h"
#include "shim/hot.h"
#include "shim/unpaged.h"

#define REPORT_NAME "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

/* c10::Device */
struct device {
    int8_t type;
    int8_t index;
};

/* ROCm builds call their devices CUDA too. Cambricon's and Ascend's come through a plug-in. */
enum { DEVICE_TYPE_CUDA = 1, DEVICE_TYPE_HIP = 6, DEVICE_TYPE_PRIVATE_USE_1 = 20 };

typedef void report_fn(void *address, int64_t bytes, size_t total_allocated, size_t total_reserved,
                       struct device device);

TS_EXPORT report_fn ts_torch_report __asm__(REPORT_NAME);

static struct ts_library c10 = {.soname = "libc10.so"};
TS_SYMBOL(static, report_symbol, &c10, REPORT_NAME, ts_torch_report);
TS_HOT_DATA static report_fn *_Atomic known_real;

/* Python loads PyTorch privately, and some builds rename its libraries, so the caller's own
 * dependencies come first. The name is for a caller that reached us by a tail call. */
__attribute__((noinline)) static report_fn *find_real(const void *caller)
{
    report_fn *real = (report_fn *)ts_symbol_behind(&report_symbol, caller);

    if (!real && ts_library_bind(&c10))
        real = (report_fn *)ts_symbol_exported(&report_symbol);
    if (real) {
        ts_keep_loaded((void *)real);
        known_real = real;
    }
    return real;
}

static void report_unpaged(void *address, int64_t bytes)
{
    if (ts_enter_if_started()) {
        ts_unpaged_tensor_event((uintptr_t)address, bytes);
        ts_leave();
    }
}

TS_HOT void ts_torch_report(void *address, int64_t bytes, size_t total_allocated,
                            size_t total_reserved, struct device device)
{
    if (TS_USUALLY(device.index >= 0 && device.index < TS_MAX_DEVICES && bytes != 0)) {
        if (TS_USUALLY(device.type == DEVICE_TYPE_CUDA) || device.type == DEVICE_TYPE_HIP)
            ts_tensor_event(device.type == DEVICE_TYPE_CUDA ? TS_TENSORS_CUDA : TS_TENSORS_HIP,
                            device.index, (uintptr_t)address, bytes, total_allocated,
                            total_reserved);
        else if (device.type == DEVICE_TYPE_PRIVATE_USE_1)
            report_unpaged(address, bytes);
    }

    report_fn *real = atomic_load_explicit(&known_real, memory_order_acquire);

    if (TS_USUALLY(real) || (real = find_real(__builtin_return_address(0))))
        real(address, bytes, total_allocated, total_reserved, device);
}
