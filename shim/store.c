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
    struct ts_store *store;
    struct ts_pinned slab;
    struct parked *next;
} * parked;

static bool unpark(const struct ts_store *store, struct ts_pinned *slab)
{
    struct parked *entry;

    LL_SEARCH_SCALAR(parked, entry, store, store);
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
    ts_quota_note_pinned(slab->tier, -(int64_t)slab->bytes);
}

/* Unpins the store's parked slabs, which makes the driver wait for every running kernel. */
static void unpin_parked(const struct ts_store *store)
{
    struct ts_device *last_held;
    struct ts_pinned slab;
    struct parked *entry;

    LL_SEARCH_SCALAR(parked, entry, store, store);
    if (!entry)
        return;
    if (ts_lull_begin(store->device, &last_held)) {
        while (unpark(store, &slab))
            unpin(store->device, &slab);
    } else {
        ts_warn_once("a kernel has not ended, so pinned memory cannot be given back and may "
                     "exceed %s",
                     store->tier == TS_TIER_CXL ? "cxl_limit" : "host_limit");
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

static void give_back(struct ts_slots *slots)
{
    for (unsigned i = 0; i < slots->count; i++)
        slots->store->cells[slots->granule[i] / TS_PIECE_GRANULES] |=
            1u << slots->granule[i] % TS_PIECE_GRANULES;
    slots->count = 0;
}

static void account(const struct ts_slots *slots, int sign)
{
    struct ts_store *store = slots->store;
    int64_t change = sign * (int64_t)(slots->count * TS_GRANULE_BYTES);

    store->free_bytes -= (uint64_t)change;
    ts_tiering_note(&store->device->tiering, store->tier, slots->term, change);
    ts_record_held(store->tier, change);
}

void ts_store_allocate(struct ts_store *store, uint64_t bytes, unsigned term,
                       struct ts_slots *slots)
{
    slots->store = store;
    slots->term = term;
    slots->has_digest = false;
    slots->count = (uint32_t)(ts_round_up(bytes, TS_GRANULE_BYTES) / TS_GRANULE_BYTES);
    while (!ts_store_can_spare(store, slots->count * TS_GRANULE_BYTES))
        ts_copy_give_up(store->copies);
    take(store, store->slab_count * cells_per_slab(store), slots->granule, slots->count);
    account(slots, 1);
}

void ts_store_free(struct ts_slots *slots)
{
    if (!slots->count)
        return;
    account(slots, -1);
    give_back(slots);
}

void ts_copy_keep(struct ts_kept_copy *copy, struct ts_slots *slots, bool is_ahead)
{
    account(slots, -1);
    slots->store->copy_bytes += slots->count * TS_GRANULE_BYTES;
    DL_APPEND(slots->store->copies, copy);
    copy->slots = *slots;
    copy->is_ahead = is_ahead;
    slots->count = 0;
}

static void unlist(struct ts_kept_copy *copy)
{
    copy->slots.store->copy_bytes -= copy->slots.count * TS_GRANULE_BYTES;
    DL_DELETE(copy->slots.store->copies, copy);
}

void ts_copy_take(struct ts_kept_copy *copy, unsigned term, struct ts_slots *slots)
{
    unlist(copy);
    *slots = copy->slots;
    slots->term = term;
    copy->slots.count = 0;
    account(slots, 1);
}

void ts_copy_give_up(struct ts_kept_copy *copy)
{
    if (!copy->slots.count)
        return;
    if (!copy->is_ahead)
        ts_keeping_note(&copy->slots.store->device->keeping, &copy->record, TS_TRIAL_UNDECIDED);
    unlist(copy);
    give_back(&copy->slots);
}

void ts_store_transfer(struct ts_store *to, struct ts_slots *slots)
{
    struct ts_slots moved = {0};

    ts_store_allocate(to, slots->count * TS_GRANULE_BYTES, slots->term, &moved);
    ts_unlock();
    for (unsigned i = 0; i < slots->count; i++)
        memcpy(memory_of(to, moved.granule[i]), memory_of(slots->store, slots->granule[i]),
               TS_GRANULE_BYTES);
    ts_lock();
    moved.has_digest = slots->has_digest;
    moved.digest = slots->digest;
    ts_store_free(slots);
    *slots = moved;
}

unsigned ts_store_run(const struct ts_slots *slots, unsigned first, uint64_t *address)
{
    const struct ts_store *store = slots->store;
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

static bool pin(const struct ts_store *store, struct ts_pinned *slab)
{
    const struct ts_device *device = store->device;

    if (TS_UNLOCKED(ts_pinned_create(device->vendor, store->tier, device->facts.numa_node,
                                     store->slab_bytes, slab)) != TS_OK)
        return false;
    ts_quota_note_pinned(store->tier, (int64_t)store->slab_bytes);
    return true;
}

bool ts_store_may_grow(const struct ts_store *store)
{
    return ts_now() >= store->grow_after &&
           store->slab_bytes <= ts_budget_room(store->device, store->tier);
}

bool ts_store_grow(struct ts_store *store)
{
    uint64_t start = ts_now();

    if (start < store->grow_after || !ts_budget_take(store->device, store->tier, store->slab_bytes))
        return false;
    if (!lengthen_arrays(store) || (!unpark(store, &store->slabs[store->slab_count]) &&
                                    !pin(store, &store->slabs[store->slab_count]))) {
        ts_budget_return(store->device, store->tier, store->slab_bytes);
        /* Long enough for the other stores to have their turn. */
        store->grow_after = ts_now() + ts_max(GROW_PAUSE, TS_STORE_COUNT * (ts_now() - start));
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
    for (unsigned i = 0; slots->store == store && i < slots->count; i++) {
        uint32_t old = slots->granule[i];

        if (old / TS_PIECE_GRANULES < cells)
            continue;
        take(store, cells, &slots->granule[i], 1);
        TS_UNLOCKED(
            memcpy(memory_of(store, slots->granule[i]), memory_of(store, old), TS_GRANULE_BYTES));
    }
}

bool ts_store_shrink(struct ts_store *store)
{
    struct ts_device *device = store->device;
    struct ts_region *region;

    if (store->slab_count)
        ts_moves_drain(device);

    struct parked *entry = store->free_bytes >= store->slab_bytes ? malloc(sizeof *entry) : NULL;

    if (!entry) {
        unpin_parked(store);
        return false;
    }

    while (store->copies)
        ts_copy_give_up(store->copies);
    /* Only the driver removes regions, so the list can be walked across the unlocked copies. */
    DL_FOREACH (device->planner.ledger.regions, region)
        for (size_t i = 0; i < region->unit_count; i++)
            move_into(store, (store->slab_count - 1) * cells_per_slab(store),
                      &ts_piece_of(&region->units[i])->slots);
    store->slab_count--;
    store->free_bytes -= store->slab_bytes;
    *entry = (struct parked){.store = store, .slab = store->slabs[store->slab_count]};
    LL_PREPEND(parked, entry);
    unpin_parked(store);
    ts_budget_return(device, store->tier, store->slab_bytes);
    return true;
}

void ts_stores_trim(struct ts_device *device)
{
    for (unsigned i = 0; i < TS_STORE_COUNT; i++)
        while (ts_store_shrink(&device->stores[i]))
            continue;
}
