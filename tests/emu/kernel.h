/* How a program supplies a kernel to the emulated device: as an exported C function with the name
 * of the module's entry. It is called once per launch, and does the work of the whole grid.
 *
 * A program needs no symbol of the emulator's for this, so it still runs on the real driver. */
#ifndef TS_TESTS_EMU_KERNEL_H
#define TS_TESTS_EMU_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

struct emu_launch {
    const void *parameters; /* laid out like a struct of the entry's parameters */
    uint64_t threads;       /* in the whole grid */
    void *(*reach)(struct emu_launch *launch, uint64_t address, uint64_t bytes, bool write);
};

typedef void emu_kernel(struct emu_launch *launch);

/* The sanitizers know nothing of device memory, and would only make kernels slow. */
#define EMU_DEVICE_CODE __attribute__((no_sanitize("address", "thread", "undefined")))

#define EMU_KERNEL(name) \
    __attribute__((visibility("default"))) EMU_DEVICE_CODE void name(struct emu_launch *launch)

/* Both turn a device address into a pointer that lasts until the kernel returns. If the device
 * cannot reach every byte they do not return: the kernel ends and its context is lost. */
static inline const void *emu_read(struct emu_launch *launch, uint64_t address, uint64_t bytes)
{
    return launch->reach(launch, address, bytes, false);
}

static inline void *emu_write(struct emu_launch *launch, uint64_t address, uint64_t bytes)
{
    return launch->reach(launch, address, bytes, true);
}

#endif
