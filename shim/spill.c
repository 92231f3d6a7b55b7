#include "shim/spill.h"

#include "shim/budget.h"
#include "shim/frames.h"
#include "shim/reclaim.h"
#include "shim/recorder.h"

#include <utlist.h>

/* A store that the machine has refused more memory is taken to have its final size for this long.
 */
#define REFUSAL_REMEMBERED TS_MS(1000)

enum ts_tier ts_piece_tier(const struct ts_piece *piece)
{
    if (ts_piece_frame(piece))
        return ts_piece_frame(piece)->tier;
    return piece->slots.count ? piece->slots.store->tier : TS_TIER_HBM;
}

static struct ts_store *store_of(struct ts_device *device, enum ts_tier tier)
{
    return &device->stores[ts_store_index(tier)];
}

static bool has_room_for(const struct ts_store *store, const struct ts_piece *piece)
{
    return store->free_bytes >= ts_round_up(piece->unit->bytes, TS_GRANULE_BYTES);
}

static bool was_just_refused(const struct ts_store *store)
{
    return store->grow_after && ts_now() <= store->grow_after + REFUSAL_REMEMBERED;
}

/* The first store of the piece's list, from position `first` on and outside `avoided` (a bit for
 * each bank), that has room for it or may grow. One that is likely to refuse, or whose room is
 * wanted back, is a last resort. */
static struct ts_store *first_open(struct ts_device *device, const struct ts_piece *piece,
                                   unsigned first, unsigned avoided)
{
    const struct ts_tier_list *list = &piece->block->spill;
    struct ts_store *last_resort = NULL;

    for (unsigned i = first; i < list->count; i++) {
        struct ts_store *store = store_of(device, list->tier[i]);
        enum ts_bank bank = ts_bank_of(store->tier);
        bool has_room = has_room_for(store, piece);

        if ((avoided >> bank & 1) || !(has_room || ts_store_may_grow(store)))
            continue;
        if (!ts_reclaim_is_after(bank) && (has_room || !was_just_refused(store)))
            return store;
        if (!last_resort || (has_room && !has_room_for(last_resort, piece)))
            last_resort = store;
    }
    return last_resort;
}

/* Moves a stored piece to the other bank, or grows a store there. With `only_stale`, only one that
 * would go further down its list. */
static bool move_one_out(struct ts_device *device, enum ts_bank bank, bool only_stale)
{
    const struct ts_queues *queues = &device->planner.ledger.queues;
    struct ts_region *region;

    if (!device->pinned_bytes[bank] || !ts_quota_own(TS_BANK_CXL))
        return false;
    DL_FOREACH (device->planner.ledger.regions, region) {
        for (size_t i = 0; i < region->unit_count; i++) {
            struct ts_piece *piece = ts_piece_of(&region->units[i]);
            enum ts_tier from = ts_piece_tier(piece);

            if (piece->state != TS_PIECE_STORED || ts_bank_of(from) != bank ||
                (only_stale && !ts_tiering_is_stale(queues, piece->unit)))
                continue;

            struct ts_store *to = first_open(device, piece, only_stale, 1u << bank);
            uint64_t started = ts_now();

            if (!to)
                continue;
            if (!has_room_for(to, piece))
                return ts_store_grow(to);
            ts_store_transfer(to, &piece->slots);
            ts_record_move(device->number, from, to->tier, ts_piece_span(piece), started);
            return true;
        }
    }
    return false;
}

bool ts_spill_vacate(struct ts_device *device, enum ts_bank bank)
{
    for (struct ts_store *store = device->stores; store < device->stores + TS_STORE_COUNT; store++)
        if (ts_bank_of(store->tier) == bank && ts_store_shrink(store))
            return true;
    return move_one_out(device, bank, false);
}

/* Pieces that could be elsewhere, or another store's spare slabs, may fill the piece's banks. */
static bool make_way(struct ts_device *device, const struct ts_piece *piece)
{
    const struct ts_tier_list *list = &piece->block->spill;
    unsigned banks = 0;

    for (unsigned i = 0; i < list->count; i++)
        banks |= 1u << ts_bank_of(list->tier[i]);
    for (struct ts_store *store = device->stores; store < device->stores + TS_STORE_COUNT; store++)
        if ((banks >> ts_bank_of(store->tier) & 1) && store->free_bytes >= store->slab_bytes &&
            ts_store_shrink(store))
            return true;
    return __builtin_popcount(banks) == 1 && move_one_out(device, __builtin_ctz(banks), false);
}

static bool belongs_in_first(struct ts_device *device, const struct ts_piece *piece, unsigned term)
{
    const struct ts_store *store = store_of(device, piece->block->spill.tier[0]);
    uint64_t slabs = store->slab_count;

    if (!was_just_refused(store))
        slabs += ts_budget_room(device, store->tier) / store->slab_bytes;
    return ts_tiering_admits(&device->tiering, &device->planner.ledger.queues, store->tier,
                             slabs * store->slab_bytes, term, piece->unit->bytes);
}

/* What was stored first may never be needed again, and would keep the fast tier for good. */
static bool sink_stale_piece(struct ts_device *device, enum ts_tier tier)
{
    const struct ts_queues *queues = &device->planner.ledger.queues;

    if (move_one_out(device, ts_bank_of(tier), true))
        return true;
    device->sink_after = queues->history.now + ts_max(queues->forecast.lag, 1);
    return false;
}

/* Under a shared limit, what is pinned beyond the device's claim is lost to other ranks. */
static bool should_grow_for_copies(const struct ts_store *store, const struct ts_piece *piece)
{
    const struct ts_device *device = store->device;
    enum ts_bank bank = ts_bank_of(store->tier);

    return !ts_store_can_spare(store, piece->unit->bytes) &&
           ts_keeping_may_pin(&device->keeping,
                              ts_sum_over(TS_BOTH, device->pinned_bytes) + store->slab_bytes) &&
           !ts_quota_is_shared() && !ts_reclaim_is_after(bank) && !was_just_refused(store) &&
           2 * store->slab_bytes <= ts_budget_room(device, store->tier);
}

enum ts_spill_outcome ts_spill_find_room(struct ts_device *device, const struct ts_piece *piece,
                                         struct ts_store **store)
{
    const struct ts_tier_list *list = &piece->block->spill;
    unsigned term = ts_tiering_term(&device->planner.ledger.queues, piece->unit);

    ts_keeping_see_demand(&device->keeping, device->planner.ledger.queues.history.live_bytes,
                          ts_planner_capacity(&device->planner));
    if ((*store = piece->copy.slots.count ? piece->copy.slots.store : NULL))
        return TS_SPILL_READY;
    if (list->count > 1 && !belongs_in_first(device, piece, term)) {
        /* The search may unlock, so its failure too means asking again. */
        if (term < TS_NO_TERM && device->planner.ledger.queues.history.now >= device->sink_after)
            return sink_stale_piece(device, list->tier[0]) ? TS_SPILL_PREPARED : TS_SPILL_REFUSED;
        *store = first_open(device, piece, 1, 0);
    }
    if (!*store && !(*store = first_open(device, piece, 0, 0)))
        return make_way(device, piece) ? TS_SPILL_PREPARED : TS_SPILL_FULL;
    if (has_room_for(*store, piece) && !should_grow_for_copies(*store, piece))
        return TS_SPILL_READY;
    return ts_store_grow(*store) ? TS_SPILL_PREPARED : TS_SPILL_REFUSED;
}
