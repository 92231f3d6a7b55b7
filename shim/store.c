#include "shim/store.h"

#include "shim/budget.h"
#include "shim/lull.h"
#include "shim/message.h"
#include "shim/move.h"
#include "shim/recorder.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define ALL_FREE UINT16_MAX
#define GROW_PAUSE TS_MS(20)

_Static_assert(TS_PIECE_GRANULES == 16, "a cell's granules are the bits of a uint16_t");

/* Slabs that left a store while the device had stalled, when unpinning them might never have
 * returned. They count toward no limit, and are the first to be used or given back. */
static struct parked {
    struct ts_device *device;
    struct ts_pinned slab;
    struct parked *next;
} * parked;

static bool unpark(const struct ts_device *device, struct ts_pinned *slab)
{
    struct parked *entry;

    LL_SEARCH_SCALAR(parked, entry, device, device);
    if (!entry)
        return false;
    LL_DELETE(parked, entry);
    *slab = entry->slab;
    free(entry);
    return true;
}

static void unpin(struct ts_device *device, const struct ts_pinned *slab)
{
    ts_unlock();
    ts_pinned_destroy(device->vendor, slab);
    ts_lock();
    ts_record_pinned(TS_TIER_HOST, -(int64_t)slab->bytes);
}

/* Unpins the device's parked slabs, which makes the driver wait for every running kernel. */
static void unpin_parked(struct ts_device *device)
{
    struct ts_device *last_held;
    struct ts_pinned slab;
    struct parked *entry;

    LL_SEARCH_SCALAR(parked, entry, device, device);
    if (!entry)
        return;
    if (ts_lull_begin(device, &last_held)) {
        while (unpark(device, &slab))
            unpin(device, &slab);
    } else {
        ts_warn_once("a kernel has not ended, so pinned memory cannot be given back and may "
                     "exceed host_limit");
    }
    ts_lull_end(last_held);
}

static size_t cells_per_slab(const struct ts_store *store)
{
    return store->slab_bytes / TS_UNIT_BYTES;
}

static const struct ts_pinned *slab_of(const struct ts_store *store, uint32_t granule)
{
    return &store->slabs[granule * TS_GRANULE_BYTES / store->slab_bytes];
}

static uint64_t offset_of(const struct ts_store *store, uint32_t granule)
{
    return granule * TS_GRANULE_BYTES % store->slab_bytes;
}

static char *memory_of(const struct ts_store *store, uint32_t granule)
{
    return (char *)slab_of(store, granule)->memory + offset_of(store, granule);
}

/* The fullest cell with room for all `count` granules, or else the emptiest. Whole cells are thus
 * left for whole pieces, which then move in one copy. */
static size_t pick_cell(const struct ts_store *store, size_t cells, unsigned count)
{
    size_t best = 0;
    unsigned best_room = 0;

    for (size_t cell = 0; cell < cells && best_room != count; cell++) {
        unsigned room = (unsigned)__builtin_popcount(store->cells[cell]);

        if (best_room < count ? room > best_room : room >= count && room < best_room) {
            best = cell;
            best_room = room;
        }
    }
    return best;
}

/* Takes `count` granules from the first `cells` cells, which must have them. */
static void take(struct ts_store *store, size_t cells, uint32_t *granules, unsigned count)
{
    while (count) {
        size_t cell = pick_cell(store, cells, count);

        for (uint16_t *bits = &store->cells[cell]; *bits && count; count--) {
            *granules++ = (uint32_t)(cell * TS_PIECE_GRANULES + (unsigned)__builtin_ctz(*bits));
            *bits &= *bits - 1;
        }
    }
}

void ts_store_allocate(struct ts_store *store, uint64_t bytes, struct ts_slots *slots)
{
    slots->count = (uint32_t)(ts_round_up(bytes, TS_GRANULE_BYTES) / TS_GRANULE_BYTES);
    take(store, store->slab_count * cells_per_slab(store), slots->granule, slots->count);
    store->free_bytes -= slots->count * TS_GRANULE_BYTES;
    ts_record_held(TS_TIER_HOST, (int64_t)(slots->count * TS_GRANULE_BYTES));
}

void ts_store_free(struct ts_store *store, struct ts_slots *slots)
{
    if (!slots->count)
        return;
    for (unsigned i = 0; i < slots->count; i++)
        store->cells[slots->granule[i] / TS_PIECE_GRANULES] |=
            1u << slots->granule[i] % TS_PIECE_GRANULES;
    store->free_bytes += slots->count * TS_GRANULE_BYTES;
    ts_record_held(TS_TIER_HOST, -(int64_t)(slots->count * TS_GRANULE_BYTES));
    slots->count = 0;
}

unsigned ts_store_run(const struct ts_store *store, const struct ts_slots *slots, unsigned first,
                      uint64_t *address)
{
    uint32_t start = slots->granule[first];
    unsigned length = 1;

    while (first + length < slots->count && slots->granule[first + length] == start + length &&
           offset_of(store, start + length))
        length++;
    *address = slab_of(store, start)->address + offset_of(store, start);
    return length;
}

static bool lengthen_arrays(struct ts_store *store)
{
    size_t slab_count = store->slab_count + 1;
    struct ts_pinned *slabs = realloc(store->slabs, slab_count * sizeof *slabs);

    if (!slabs)
        return false;
    store->slabs = slabs;

    uint16_t *cells = realloc(store->cells, slab_count * cells_per_slab(store) * sizeof *cells);

    if (cells)
        store->cells = cells;
    return cells;
}

static bool pin(struct ts_device *device, struct ts_pinned *slab)
{
    uint64_t bytes = device->store.slab_bytes;

    if (TS_UNLOCKED(ts_pinned_create(device->vendor, device->facts.numa_node, bytes, slab)) !=
        TS_OK)
        return false;
    ts_record_pinned(TS_TIER_HOST, (int64_t)bytes);
    return true;
}

bool ts_store_grow(struct ts_device *device)
{
    struct ts_store *store = &device->store;

    if (ts_now() < store->grow_after || !lengthen_arrays(store) ||
        !ts_budget_take(device, store->slab_bytes))
        return false;

    struct ts_pinned *slab = &store->slabs[store->slab_count];

    if (!unpark(device, slab) && !pin(device, slab)) {
        ts_budget_return(device, store->slab_bytes);
        store->grow_after = ts_now() + GROW_PAUSE;
        return false;
    }
    for (size_t i = 0; i < cells_per_slab(store); i++)
        store->cells[store->slab_count * cells_per_slab(store) + i] = ALL_FREE;
    store->slab_count++;
    store->free_bytes += store->slab_bytes;
    return true;
}

static void move_into(struct ts_store *store, size_t cells, struct ts_slots *slots)
{
    for (unsigned i = 0; i < slots->count; i++) {
        uint32_t old = slots->granule[i];

        if (old / TS_PIECE_GRANULES < cells)
            continue;
        take(store, cells, &slots->granule[i], 1);
        TS_UNLOCKED(
            memcpy(memory_of(store, slots->granule[i]), memory_of(store, old), TS_GRANULE_BYTES));
    }
}

bool ts_store_shrink(struct ts_device *device)
{
    struct ts_store *store = &device->store;
    struct ts_region *region;

    ts_moves_drain(device);

    struct parked *entry = store->free_bytes >= store->slab_bytes ? malloc(sizeof *entry) : NULL;

    if (!entry) {
        unpin_parked(device);
        return false;
    }

    /* Only the driver removes regions, so the list can be walked across the unlocked copies. */
    DL_FOREACH (device->planner.ledger.regions, region)
        for (size_t i = 0; i < region->unit_count; i++)
            move_into(store, (store->slab_count - 1) * cells_per_slab(store),
                      &ts_piece_of(&region->units[i])->slots);
    store->slab_count--;
    store->free_bytes -= store->slab_bytes;
    *entry = (struct parked){.device = device, .slab = store->slabs[store->slab_count]};
    LL_PREPEND(parked, entry);
    unpin_parked(device);
    ts_budget_return(device, store->slab_bytes);
    return true;
}
