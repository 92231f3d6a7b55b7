/* PyTorch's memory report, as the stand-ins for its libraries see it. */
#ifndef TS_TESTS_INTERPOSE_PROFILER_H
#define TS_TESTS_INTERPOSE_PROFILER_H

#include <stddef.h>
#include <stdint.h>

#define REPORT_NAME "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

struct report_device {
    int8_t type, index;
};

struct report {
    void *address;
    int64_t bytes;
    size_t allocated, reserved;
    struct report_device device;
};

__attribute__((visibility("default"))) void
report_memory(void *address, int64_t bytes, size_t allocated, size_t reserved,
              struct report_device device) __asm__(REPORT_NAME);

#endif
