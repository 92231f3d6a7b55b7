/* What a test program can ask of the emulated device behind the back of any preloaded library.
 *
 * The functions are weak, so a program that uses them still loads with the real driver, where they
 * are NULL. */
#ifndef TS_TESTS_EMU_PROBE_H
#define TS_TESTS_EMU_PROBE_H

#include <stdint.h>

#define EMU_PROBE __attribute__((weak, visibility("default")))

enum emu_place { EMU_UNMAPPED, EMU_IN_HBM, EMU_IN_HOST };

/* A download is a copy from device memory to host memory that the device knows. */
struct emu_activity {
    uint64_t calls;               /* of all driver functions */
    uint64_t downloads;           /* begun */
    uint64_t downloads_held;      /* streams that are waiting to begin one */
    uint64_t downloads_at_switch; /* begun when the engine first went to a waiting stream */
};

EMU_PROBE enum emu_place emu_probe_place(uint64_t address);
EMU_PROBE struct emu_activity emu_probe_activity(void);
/* No download begins until a second stream wants to begin one. */
EMU_PROBE void emu_probe_hold_downloads(void);
/* Replaces the rules of TSEMU_FAIL, and counts their calls from here. Returns how many calls the
 * old ones failed. */
EMU_PROBE uint64_t emu_probe_fail(const char *rules);

#endif
