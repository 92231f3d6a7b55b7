/* A stand-in for PyTorch's caching allocator, libc10_cuda.so, for one device.
 *
 * It carves tensors out of cached segments, best fit, with separate pools for each stream and for
 * small tensors. When the driver runs out it gives back the empty segments and tries again.
 * Any thread with the device's context current may call it. */
#ifndef TS_TESTS_PROGRAMS_FRAMEWORK_ALLOCATOR_H
#define TS_TESTS_PROGRAMS_FRAMEWORK_ALLOCATOR_H

#include "tests/emu/cuda/driver.h"

#include <stdbool.h>

struct allocator_settings {
    int device;
    size_t
        segment_bytes; /* shared by tensors above 1 MiB and below half of this. PyTorch: 20 MiB */
    bool reports;      /* tell libc10.so of births and deaths */
    /* If not 0, large tensors share one expandable segment per stream, of pages of this size. */
    size_t page_bytes;
};

struct allocator_figures {
    size_t live_bytes, peak_live_bytes;
    size_t reserved_bytes, peak_reserved_bytes;
    uint64_t flushes; /* forced by out-of-memory */
    uint64_t reports_sent, reports_received;
};

struct allocator {
    void (*configure)(struct allocator_settings settings);
    CUresult (*allocate)(CUdeviceptr *address, size_t bytes, CUstream stream);
    /* Later work on the tensor's own stream may reuse the memory at once. With `also_used_on` not
     * NULL, it is held back until that stream has done what it has been given so far. */
    CUresult (*release)(CUdeviceptr address, CUstream also_used_on);
    CUresult (*empty_cache)(void);
    struct allocator_figures (*figures)(void);
    /* Reports a birth, or with negative bytes a death, in memory that the caller got elsewhere,
     * and claims that `reserved` bytes are the framework's. It does so whatever the settings. */
    void (*report_foreign)(CUdeviceptr address, int64_t bytes, size_t reserved);
};

/* The library's one export. */
extern __attribute__((visibility("default"))) const struct allocator caching_allocator;

#endif
