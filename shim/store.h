/* A device's spill stores, one for each slow tier: slabs of pinned memory, handed out in granules.
 *
 * A piece's granules need not be adjacent, so a store never fails for fragmentation and can be
 * compacted. It belongs to the device's driver (see mover.h). */
#ifndef TS_SHIM_STORE_H
#define TS_SHIM_STORE_H

#include "policy/keeping.h"
#include "policy/queues.h"
#include "shim/digest.h"
#include "shim/pinned.h"

#define TS_GRANULE_BYTES TS_MIB(2)
#define TS_PIECE_GRANULES (TS_UNIT_BYTES / TS_GRANULE_BYTES)

#define TS_STORE_COUNT 3

static inline enum ts_tier ts_store_tier(unsigned index)
{
    return (const enum ts_tier[]){TS_TIER_HOST, TS_TIER_CXL, TS_TIER_GDR_HOST}[index];
}

static inline unsigned ts_store_index(enum ts_tier tier)
{
    return tier == TS_TIER_HOST ? 0 : tier == TS_TIER_CXL ? 1 : 2;
}

/* One bit for the store of each tier in the list. */
static inline unsigned ts_stores_of(const struct ts_tier_list *spill)
{
    unsigned stores = 0;

    for (unsigned i = 0; i < spill->count; i++)
        stores |= 1u << ts_store_index(spill->tier[i]);
    return stores;
}

/* Memory with a limit of its own. host and gdr-host share one. */
enum ts_bank { TS_BANK_DRAM, TS_BANK_CXL, TS_BANK_COUNT };

static inline enum ts_bank ts_bank_of(enum ts_tier tier)
{
    return tier == TS_TIER_CXL ? TS_BANK_CXL : TS_BANK_DRAM;
}

struct ts_slots {
    struct ts_store *store;
    uint32_t count;
    uint32_t term; /* see policy/tiering.h */
    uint32_t granule[TS_PIECE_GRANULES];
    bool has_digest; /* of the bytes in them */
    struct ts_digest digest;
};

/* The slots that a piece was loaded from or written ahead to, kept in case it leaves unchanged.
 * They count as free and not as held, so that no limit or admission depends on them. */
struct ts_kept_copy {
    struct ts_slots slots; /* empty if there is none */
    bool is_ahead;
    struct ts_keeping_record record; /* of the trials that a load begins */
    struct ts_kept_copy *prev, *next;
};

struct ts_store {
    struct ts_device *device;
    enum ts_tier tier;
    uint64_t slab_bytes; /* a multiple of TS_UNIT_BYTES */
    struct ts_pinned *slabs;
    size_t slab_count;
    uint16_t *cells; /* for each TS_UNIT_BYTES of the slabs, a bit per free granule */
    uint64_t free_bytes, copy_bytes; /* the first includes the second */
    struct ts_kept_copy *copies;     /* oldest first */
    uint64_t grow_after; /* the time before which a refused slab is not asked for again */
};

/* Whether it can take that much and keep every copy. */
static inline bool ts_store_can_spare(const struct ts_store *store, uint64_t bytes)
{
    return store->free_bytes - store->copy_bytes >= bytes;
}

/* Whether the budget allows another slab, and the machine has not just refused one. */
bool ts_store_may_grow(const struct ts_store *store);
/* Adds a slab, if it may and the machine allows it. Unlocks. */
bool ts_store_grow(struct ts_store *store);
/* Gives back a slab, if the others can take its data. Unlocks. */
bool ts_store_shrink(struct ts_store *store);
/* Gives back every slab of the device that can be spared. Unlocks. */
void ts_stores_trim(struct ts_device *device);

/* `bytes` must not exceed free_bytes. Gives up as many copies as it has to. */
void ts_store_allocate(struct ts_store *store, uint64_t bytes, unsigned term,
                       struct ts_slots *slots);
/* Empty slots are fine. */
void ts_store_free(struct ts_slots *slots);
/* Moves data that no device is copying to another store, which must have room. Unlocks. */
void ts_store_transfer(struct ts_store *to, struct ts_slots *slots);

/* Empties slots that have a digest into `copy`, which has none; and back again. */
void ts_copy_keep(struct ts_kept_copy *copy, struct ts_slots *slots, bool is_ahead);
void ts_copy_take(struct ts_kept_copy *copy, unsigned term, struct ts_slots *slots);
/* Having none is fine. */
void ts_copy_give_up(struct ts_kept_copy *copy);

/* Sets *address to where the device sees slots->granule[first], and returns how many granules
 * follow on from there without a gap. */
unsigned ts_store_run(const struct ts_slots *slots, unsigned first, uint64_t *address);

#endif
