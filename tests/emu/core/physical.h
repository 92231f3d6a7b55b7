/* Physical memory: extents of one memory file, charged to a device or to the host. */
#ifndef TS_TESTS_EMU_CORE_PHYSICAL_H
#define TS_TESTS_EMU_CORE_PHYSICAL_H

#include "tests/emu/core/runtime.h"

struct emu_physical {
    int location; /* a device, or EMU_HOST */
    uint64_t bytes;
    unsigned handles, mappings; /* it lives while either is above 0 */
    uint64_t file_offset;
    struct emu_physical *prev, *next;
};

/* EMU_FULL if the location has no room. */
enum emu_status emu_charge(int location, uint64_t bytes);
void emu_refund(int location, uint64_t bytes);

/* Whole pages of garbage, with one handle. Waits. */
enum emu_status emu_physical_create(int location, uint64_t bytes, struct emu_physical **created);
/* NULL unless the program holds that handle. */
struct emu_physical *emu_physical_find(uint64_t handle);
void emu_physical_retain(struct emu_physical *physical);
void emu_physical_release(struct emu_physical *physical);
/* Takes away one of `mappings`. */
void emu_physical_unmapped(struct emu_physical *physical);

/* Shows the first `bytes` at `where` or, if `physical` is NULL, makes that range inaccessible. */
void emu_physical_show(const struct emu_physical *physical, void *where, uint64_t bytes);

#endif
