/* One more probe (see probe.h): what the process holds of the emulated device at this moment. */
#ifndef TS_TESTS_EMU_HOLDINGS_H
#define TS_TESTS_EMU_HOLDINGS_H

#include "tests/emu/probe.h"

struct emu_holdings {
    uint64_t hbm_bytes;  /* on all devices */
    uint64_t host_bytes; /* pinned, registered or created */
    uint64_t handles, reservations;
};

EMU_PROBE struct emu_holdings emu_probe_holdings(void);

#endif
