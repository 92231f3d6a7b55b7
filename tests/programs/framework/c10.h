/* A stand-in for PyTorch's libc10.so. */
#ifndef TS_TESTS_PROGRAMS_FRAMEWORK_C10_H
#define TS_TESTS_PROGRAMS_FRAMEWORK_C10_H

#include <stddef.h>
#include <stdint.h>

enum { C10_CUDA = 1 };

struct c10_device {
    int8_t type, index;
};

#pragma GCC visibility push(default)

/* c10::reportMemoryUsageToProfiler */
void c10_report(
    void *address, int64_t bytes, size_t total_allocated, size_t total_reserved,
    struct c10_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

/* How many reports arrived, which shows whether an interposer passed them all on. */
uint64_t c10_reports_received(void);

#pragma GCC visibility pop

#endif
