/* Making and freeing allocations. */
#include "shim/budget.h"
#include "shim/journal.h"
#include "shim/message.h"
#include "shim/mover.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/room.h"
#include "shim/tickets.h"

#include <stdlib.h>
#include <utlist.h>

/* Larger than any machine's memory, and far from overflowing when rounded or summed. */
#define ABSURD_BYTES (UINT64_C(1) << 56)

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Physical memory that the program made itself, which has a handle and no address. */
static struct handle {
    uint64_t handle, bytes;
    struct ts_device *device;
    UT_hash_handle hh;
} * handles;

static __thread struct {
    const char *rule;    /* of the allocation that was passed on to the vendor */
    bool asked_to_flush; /* its previous allocation was refused for that purpose */
} this_thread __attribute__((tls_model("initial-exec")));

static struct ts_block *new_block(struct ts_device *device, const struct ts_origin *origin,
                                  enum ts_block_kind kind, struct ts_span span, size_t pieces)
{
    struct ts_block *block = calloc(1, sizeof *block + pieces * sizeof block->pieces[0]);

    if (block) {
        block->kind = kind;
        block->span = span;
        block->device = device;
        block->context = origin->context;
    }
    return block;
}

/* Destroys the block if it fails. */
static bool enter_block(struct ts_block *block)
{
    struct ts_block *stale;

    /* Memory that a graph or a pool gave up without our seeing it. */
    while ((stale = ts_registry_overlap(block->span))) {
        ts_block_retire(stale);
    }
    if (ts_registry_add(block))
        return true;
    ts_block_destroy(block);
    return false;
}

static enum ts_status hand_over(struct ts_block *block, const char *rule, uint64_t *address)
{
    if (!enter_block(block))
        return TS_FULL;
    *address = block->span.address;
    ts_record_allocation(block->device->ordinal, block->span, ts_block_tier_at(block, *address),
                         TS_ROUTE_PLAIN, true, rule);
    return TS_OK;
}

/* Gives back slabs that no device is using, so that the host limit has room for something else. */
static void trim_stores(void)
{
    struct ts_device *device;

    LL_FOREACH (ts_process.devices, device) {
        if (!device->pinned_bytes)
            continue;
        ts_mover_take_over(device);
        while (ts_store_shrink(device))
            continue;
        ts_mover_hand_back(device);
    }
}

static struct ts_block *place_in_host(struct ts_device *device, const struct ts_origin *origin,
                                      uint64_t bytes)
{
    uint64_t rounded = ts_round_up(bytes, TS_GRANULE_BYTES);
    struct ts_block *block;
    struct ts_visit visit;

    if (!ts_budget_take(NULL, rounded)) {
        trim_stores();
        if (!ts_budget_take(NULL, rounded))
            return NULL;
    }
    ts_unlock();
    block = new_block(device, origin, TS_BLOCK_PLACED, (struct ts_span){0, bytes}, 0);
    if (block && origin->vendor->enter(origin->context, &visit) == TS_OK) {
        ts_pinned_create(origin->vendor, device->facts.numa_node, rounded, &block->pinned);
        origin->vendor->leave(&visit);
    }
    ts_lock();
    if (!block || !block->pinned.memory) {
        ts_budget_return(NULL, rounded);
        free(block);
        return NULL;
    }
    block->span.address = block->pinned.address;
    ts_record_pinned(TS_TIER_HOST, (int64_t)rounded);
    ts_record_held(TS_TIER_HOST, (int64_t)rounded);
    return block;
}

static enum ts_status place(struct ts_device *device, const struct ts_origin *origin,
                            const struct ts_tier_list *tiers, uint64_t bytes, uint64_t *address)
{
    bool is_small = bytes <= ts_process.config.rules.manage_above && !this_thread.rule;
    struct ts_block *block;

    for (unsigned i = 0; i < tiers->count; i++) {
        if (tiers->tier[i] == TS_TIER_HOST && (block = place_in_host(device, origin, bytes)))
            return hand_over(block, this_thread.rule, address);
        if (tiers->tier[i] != TS_TIER_HBM)
            continue;

        enum ts_status room = ts_room_for_vendor(device, bytes, i + 1 < tiers->count);

        /* Where nothing can move, as under graphs, a little over the limit beats failing. */
        if (room == TS_OK || (room == TS_PENDING && is_small))
            return TS_PASS;
    }
    return TS_FULL;
}

/* Where dead blocks cannot be dropped, only the framework can be rid of them, and it does so when
 * an allocation fails. So a job that would fit after that gets the failure it would get natively,
 * once; its second attempt is served in any case. */
static bool should_flush_first(const struct ts_device *device, uint64_t bytes)
{
    const struct ts_region *region;
    uint64_t cached = 0;

    if (this_thread.asked_to_flush || device->planner.spilling ||
        ts_device_block_bytes(device) + bytes <= device->planner.capacity)
        return false;
    DL_FOREACH (device->planner.ledger.regions, region)
        if (region->kept && !region->living && ts_block_of(region)->has_tensors)
            cached += region->bytes;
    return ts_device_block_bytes(device) - cached + bytes <= device->planner.capacity;
}

/* As the driver. */
static struct ts_block *reserve_block(struct ts_device *device, const struct ts_origin *origin,
                                      uint64_t bytes, uint64_t rounded)
{
    struct ts_block *block = new_block(device, origin, TS_BLOCK_PIECES, (struct ts_span){0, bytes},
                                       ts_round_up(rounded, TS_UNIT_BYTES) / TS_UNIT_BYTES);

    if (!block || TS_UNLOCKED(device->vendor->reserve(rounded, &block->span.address)) != TS_OK) {
        free(block);
        return NULL;
    }
    ts_journal_close();
    if (!(block->region = ts_ledger_add(&device->planner.ledger, block->span.address, rounded))) {
        TS_UNLOCKED(device->vendor->unreserve(block->span.address, rounded));
        free(block);
        return NULL;
    }
    for (size_t i = 0; i < block->region->unit_count; i++) {
        block->pieces[i] = (struct ts_piece){.unit = &block->region->units[i], .block = block};
        block->region->units[i].owner = &block->pieces[i];
    }
    return block;
}

static struct ts_block *admit(struct ts_device *device, const struct ts_origin *origin,
                              uint64_t bytes)
{
    uint64_t rounded = ts_round_up(bytes, device->facts.granularity);
    struct ts_block *block = NULL;

    ts_mover_take_over(device);
    /* Only now is it certain that the mover's context is not just ending. */
    while (!device->context) {
        device->context = origin->context;
        ts_mover_hand_back(device);
        ts_mover_take_over(device);
    }
    ts_device_measure(device);
    ts_journal_close();
    this_thread.asked_to_flush = should_flush_first(device, rounded);
    if (!this_thread.asked_to_flush && ts_tickets_note_origin(device, origin) &&
        ts_budget_admits(device, rounded))
        block = reserve_block(device, origin, bytes, rounded);
    ts_mover_hand_back(device);
    return block;
}

static enum ts_status allocate_pieces(struct ts_device *device, const struct ts_origin *origin,
                                      uint64_t bytes, uint64_t *address)
{
    struct ts_block *block = admit(device, origin, bytes);
    uint64_t start = ts_now();

    if (!block && !this_thread.asked_to_flush && ts_process.devices->next) {
        trim_stores();
        block = admit(device, origin, bytes);
    }
    if (!block)
        return TS_FULL;

    /* Until a tensor is reported in it, nothing says that every use of the block will be seen. */
    enum ts_status status = ts_mover_await(device, ts_block_is_mapped, block);

    if (device->engaged)
        ts_record_wait(device->ordinal, start);
    if (status != TS_OK) {
        ts_block_destroy(block);
        return status == TS_FULL ? TS_FULL : TS_PASS;
    }
    ts_block_try_paging(block);
    return hand_over(block, this_thread.rule, address);
}

enum ts_status ts_allocate(const struct ts_origin *origin, uint64_t bytes, uint64_t *address)
{
    static const struct ts_tier_list only_hbm = {1, {TS_TIER_HBM}};
    struct ts_request request = {bytes, origin->device, origin->vendor->name};
    struct ts_placement placement = ts_rules_place(&ts_process.config.rules, &request);
    enum ts_status status = TS_PASS;

    this_thread.rule = placement.rule ? placement.rule->name : NULL;
    if (ts_process.config.mode == TS_MODE_OBSERVE || bytes >= ABSURD_BYTES)
        return TS_PASS;

    ts_lock();
    struct ts_device *device = ts_device_get(origin);

    if (device && !device->lost) {
        if (!placement.place.count && !device->facts.can_remap)
            ts_warn_once("device %d cannot remap memory, so nothing spills from it",
                         device->ordinal);
        if (placement.place.count)
            status = place(device, origin, &placement.place, bytes, address);
        else if (placement.spill.count && device->facts.can_remap)
            status = allocate_pieces(device, origin, bytes, address);
        else
            status = place(device, origin, &only_hbm, bytes, address);
    }
    ts_unlock();
    return status;
}

static void say_not_tiered(enum ts_route route)
{
    static const char *const names[TS_ROUTE_COUNT] = {
        [TS_ROUTE_PITCHED] = "pitched allocations",
        [TS_ROUTE_STREAM_ORDERED] = "stream-ordered allocations (cudaMallocAsync)",
        [TS_ROUTE_MAPPED] = "the program's own mappings (such as expandable_segments)",
        [TS_ROUTE_MANAGED] = "managed allocations",
    };
    static bool said[TS_ROUTE_COUNT];

    if (names[route] && !said[route] && ts_process.config.mode != TS_MODE_OBSERVE)
        ts_warn("%s are not tiered: they stay with the driver", names[route]);
    said[route] = true;
}

static bool remember_handle(struct ts_device *device, struct ts_span span)
{
    struct handle *entry = calloc(1, sizeof *entry);

    if (!entry)
        return false;
    *entry = (struct handle){.handle = span.address, .bytes = span.bytes, .device = device};
    HASH_ADD(hh, handles, handle, sizeof entry->handle, entry);
    if (!entry->hh.tbl) {
        free(entry);
        return false;
    }
    ts_device_count_vendor(device, TS_ROUTE_MAPPED, (int64_t)span.bytes);
    return true;
}

static bool remember_block(struct ts_device *device, const struct ts_origin *origin,
                           enum ts_route route, struct ts_span span)
{
    struct ts_block *block = new_block(device, origin, TS_BLOCK_VENDOR, span, 0);

    if (!block)
        return false;
    block->route = route;
    ts_device_count_vendor(device, route, (int64_t)span.bytes);
    return enter_block(block);
}

void ts_vendor_allocated(const struct ts_origin *origin, enum ts_route route, uint64_t address,
                         uint64_t bytes)
{
    struct ts_span span = {address, bytes};

    ts_lock();
    struct ts_device *device = ts_device_get(origin);

    ts_room_end_promise_locked();
    say_not_tiered(route);
    if (device && bytes &&
        (route == TS_ROUTE_MAPPED ? remember_handle(device, span)
                                  : remember_block(device, origin, route, span)))
        ts_record_allocation(device->ordinal, span, TS_TIER_HBM, route, false,
                             route == TS_ROUTE_PLAIN ? this_thread.rule : NULL);
    ts_unlock();
}

void ts_vendor_releasing(uint64_t handle)
{
    struct handle *entry;

    ts_lock();
    HASH_FIND(hh, handles, &handle, sizeof handle, entry);
    if (entry) {
        HASH_DEL(handles, entry);
        ts_device_count_vendor(entry->device, TS_ROUTE_MAPPED, -(int64_t)entry->bytes);
        ts_record_free(entry->device->ordinal, (struct ts_span){handle, entry->bytes});
        free(entry);
    }
    ts_unlock();
}

enum ts_status ts_free(uint64_t address)
{
    enum ts_status status = TS_PASS;

    ts_lock();
    struct ts_block *block = ts_registry_find(address);

    if (block && block->span.address == address && block->kind != TS_BLOCK_VENDOR) {
        /* The vendor's own free waits for the device, and programs rely on it. */
        status = ts_wait_for_context(block->device->vendor, block->context);
        block = ts_registry_find(address);
    }
    if (block && block->span.address == address && (status == TS_OK || status == TS_PASS)) {
        ts_block_retire(block);
    }
    ts_unlock();
    return status;
}
