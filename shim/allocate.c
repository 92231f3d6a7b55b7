/* Making and freeing allocations that come with an address. */
#include "shim/allocate.h"

#include "shim/capture.h"
#include "shim/free_later.h"
#include "shim/message.h"
#include "shim/place.h"
#include "shim/pool.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/room.h"
#include "shim/site.h"
#include "shim/tickets.h"

#include <utlist.h>

__thread const char *ts_passed_rule __attribute__((tls_model("initial-exec")));

enum ts_status ts_allocate_as(const struct ts_order *order, enum ts_route logged_route,
                              uint64_t *address)
{
    struct ts_block *block;

    ts_passed_rule = order->placement->rule ? order->placement->rule->name : NULL;
    ts_lock();
    enum ts_status status = ts_place(order, &block);

    if (status == TS_OK && !ts_block_enter(block)) {
        ts_block_destroy(block);
        status = TS_FULL;
    }
    if (status == TS_OK) {
        *address = block->span.address;
        ts_record_allocation(block->device->number, block->span, ts_block_tier_at(block, *address),
                             logged_route, true, ts_passed_rule);
        ts_passed_rule = NULL;
    }
    ts_unlock();
    return status;
}

enum ts_status ts_allocate(const struct ts_origin *origin, enum ts_route route, uint64_t bytes,
                           uint64_t *address)
{
    struct ts_placement placement = ts_site_place(origin, route, bytes);

    return ts_allocate_order(&(struct ts_order){origin, &placement, route, bytes}, address);
}

enum ts_status ts_leave_to_vendor(const struct ts_origin *origin, uint64_t bytes)
{
    struct ts_block *none;

    ts_passed_rule = NULL;
    ts_site_note(TS_ROUTE_PLAIN, bytes);
    ts_lock();
    enum ts_status status =
        ts_place(&(struct ts_order){origin, &ts_placement_vendor, TS_ROUTE_PLAIN, bytes}, &none);
    ts_unlock();
    return status;
}

void ts_vendor_allocated(const struct ts_origin *origin, enum ts_route route, uint64_t address,
                         uint64_t bytes)
{
    struct ts_span span = {address, bytes};
    bool was_passed = route != TS_ROUTE_MANAGED;

    if (route == TS_ROUTE_MANAGED && ts_process.config.mode != TS_MODE_OBSERVE)
        ts_warn_once("managed allocations are not tiered: they stay with the driver");
    if (route == TS_ROUTE_STREAM_ORDERED && !ts_passed_rule && origin->vendor->reserve &&
        ts_process.config.mode != TS_MODE_OBSERVE)
        ts_warn_once("some stream-ordered allocations are not tiered: they stay with the driver if "
                     "their pool is exportable or managed, or if the driver is older than CUDA 12");
    ts_site_note_passed(route, bytes);
    ts_lock();
    struct ts_device *device = ts_device_get(origin);

    ts_room_end_promise_locked();

    struct ts_block *block =
        device && bytes ? ts_block_create(device, origin->context, TS_BLOCK_VENDOR, route, span, 0)
                        : NULL;

    if (block)
        ts_device_count_vendor(device, route, (int64_t)bytes);
    if (block && ts_block_enter(block)) {
        ts_record_allocation(device->number, span, TS_TIER_HBM, route, false,
                             was_passed ? ts_passed_rule : NULL);
    } else if (device && bytes) {
        ts_warn_once("no memory to keep track of an allocation, which could hold pointers: from "
                     "now on all memory is mapped for each launch, which is slow");
        ts_process.missed_a_block = true;
        if (block)
            ts_block_destroy(block);
    }
    ts_passed_rule = NULL;
    ts_unlock();
}

/* Mappings and the segments of our pools are no allocations that a program could free. */
static struct ts_block *allocation_at(const struct ts_vendor *vendor, uint64_t address)
{
    struct ts_block *block = ts_registry_find_of(vendor, address);

    if (!block || block->span.address != address || block->route == TS_ROUTE_MAPPED ||
        block->is_freed)
        return NULL;
    return block->kind == TS_BLOCK_VENDOR || !ts_block_outlives_context(block) ? block : NULL;
}

/* The vendor's own free waits for the device and its peers, and programs rely on it. A peer's
 * failure is not the free's. */
static enum ts_status wait_for_users(struct ts_device *device, void *context)
{
    const struct ts_guest *guest;
    uint64_t peers = device->accessors & ~(UINT64_C(1) << device->ordinal);

    /* By position, as the list may change while the lock is released. New guests come first. */
    for (size_t done = 0; peers; done++) {
        size_t skipped = 0;

        LL_FOREACH (device->guests, guest)
            if ((peers >> guest->origin.device & 1) && skipped++ == done)
                break;
        if (!guest)
            break;
        ts_wait_for_context(device, guest->origin.context);
    }
    return ts_wait_for_context(device, context);
}

static void retire(struct ts_block *block)
{
    struct ts_device *device = block->device;
    bool counts = block->kind == TS_BLOCK_VENDOR && ts_device_limit_covers(device, block->route);
    uint64_t bytes = block->span.bytes;

    ts_block_retire(block);
    if (counts)
        ts_room_hold_until_freed(device, bytes);
}

enum ts_status ts_free_on(const struct ts_vendor *vendor, void *stream, uint64_t address)
{
    ts_lock();
    ts_free_due(0);

    struct ts_block *block = allocation_at(vendor, address);
    bool is_put_off = block && block->kind != TS_BLOCK_VENDOR && ts_free_later(block, stream);

    ts_unlock();
    return is_put_off ? TS_OK : ts_free(vendor, address);
}

enum ts_status ts_free(const struct ts_vendor *vendor, uint64_t address)
{
    enum ts_status status = TS_PASS;

    ts_lock();
    struct ts_block *block = allocation_at(vendor, address);

    if (block && block->kind != TS_BLOCK_VENDOR) {
        status = wait_for_users(block->device, block->context);
        block = allocation_at(vendor, address);
    }
    if (block && (status == TS_OK || status == TS_PASS))
        retire(block);
    else if (status == TS_PASS && ts_registry_find_of(vendor, address) && ts_pool_free(address))
        status = TS_OK;
    ts_unlock();
    return status;
}
