/* A device's spill store: slabs of pinned host memory, handed out in granules.
 *
 * A piece's granules need not be adjacent, so the store never fails for fragmentation and can be
 * compacted. It belongs to the device's driver (see mover.h). */
#ifndef TS_SHIM_STORE_H
#define TS_SHIM_STORE_H

#include "policy/queues.h"
#include "shim/pinned.h"

#define TS_GRANULE_BYTES TS_MIB(2)
#define TS_PIECE_GRANULES (TS_UNIT_BYTES / TS_GRANULE_BYTES)

struct ts_device;

struct ts_slots {
    uint32_t count;
    uint32_t granule[TS_PIECE_GRANULES];
};

struct ts_store {
    uint64_t slab_bytes; /* a multiple of TS_UNIT_BYTES */
    struct ts_pinned *slabs;
    size_t slab_count;
    uint16_t *cells; /* for each TS_UNIT_BYTES of the slabs, a bit per free granule */
    uint64_t free_bytes;
    uint64_t grow_after; /* the time before which a refused slab is not asked for again */
};

/* Adds a slab, if the budget and the machine allow it. Unlocks. */
bool ts_store_grow(struct ts_device *device);
/* Gives back a slab, if the others can take its data. Unlocks. */
bool ts_store_shrink(struct ts_device *device);

/* `bytes` must not exceed free_bytes. */
void ts_store_allocate(struct ts_store *store, uint64_t bytes, struct ts_slots *slots);
/* Empty slots are fine. */
void ts_store_free(struct ts_store *store, struct ts_slots *slots);

/* Sets *address to where the device sees slots->granule[first], and returns how many granules
 * follow on from there without a gap. */
unsigned ts_store_run(const struct ts_store *store, const struct ts_slots *slots, unsigned first,
                      uint64_t *address);

#endif
