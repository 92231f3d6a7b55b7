#include "tests/emu/core/scrub.h"

#include "tests/emu/core/runtime.h"

#include <unistd.h>

/* Far beyond what making memory takes here, as the real stall is there. */
enum { STALL_US = 150000 };

static uint64_t scrubbed_at;

void emu_scrub_begin(void)
{
    scrubbed_at = emu_now_ns() + emu_settings()->scrub_us * 1000;
}

void emu_scrub_wait(void)
{
    if (emu_now_ns() >= scrubbed_at)
        return;
    emu_figures.scrub_stalls++;
    emu_unlock();
    usleep(STALL_US);
    emu_lock();
}
