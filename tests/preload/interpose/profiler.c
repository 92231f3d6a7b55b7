/* Stands for libc10.so, under another name. */
#include "tests/preload/interpose/profiler.h"

__attribute__((visibility("default"))) struct report latest_report;

void report_memory(void *address, int64_t bytes, size_t allocated, size_t reserved,
                   struct report_device device)
{
    latest_report = (struct report){address, bytes, allocated, reserved, device};
}
