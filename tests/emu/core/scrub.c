#include "tests/emu/core/scrub.h"

#include "tests/emu/core/runtime.h"

#include <time.h>
#include <unistd.h>

/* Far beyond what making memory takes here, as the real stall is there. */
enum { STALL_US = 150000 };

static uint64_t scrubbed_at;

static uint64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

void emu_scrub_begin(void)
{
    scrubbed_at = now_us() + emu_settings()->scrub_us;
}

void emu_scrub_wait(void)
{
    if (now_us() >= scrubbed_at)
        return;
    emu_figures.scrub_stalls++;
    usleep(STALL_US);
}
