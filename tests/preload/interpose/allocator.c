/* Stands for libc10_cuda.so. Returns the function that it reported to. */
#include "tests/preload/interpose/profiler.h"

__attribute__((visibility("default"))) void *allocator_report(const struct report *report)
{
    report_memory(report->address, report->bytes, report->allocated, report->reserved,
                  report->device);
    return (void *)report_memory;
}
