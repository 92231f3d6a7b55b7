#include "tests/programs/framework/c10.h"

static _Atomic uint64_t received;

void c10_report(void *address, int64_t bytes, size_t total_allocated, size_t total_reserved,
                struct c10_device device)
{
    (void)address, (void)bytes, (void)total_allocated, (void)total_reserved, (void)device;
    received++;
}

uint64_t c10_reports_received(void)
{
    return received;
}
