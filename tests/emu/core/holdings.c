#include "tests/emu/holdings.h"

#include "tests/emu/core/runtime.h"

struct emu_holdings emu_probe_holdings(void)
{
    emu_lock();
    struct emu_holdings holdings = {.host_bytes = emu_figures.used_bytes[EMU_HOST],
                                    .handles = emu_figures.live_handles,
                                    .reservations = emu_figures.live_reservations};
    for (int device = 0; device < EMU_MAX_DEVICES; device++)
        holdings.hbm_bytes += emu_figures.used_bytes[device];
    emu_unlock();
    return holdings;
}
