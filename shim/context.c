/* The end of a context. The driver frees its allocations, but not memory that we mapped. */
#include "shim/frames.h"
#include "shim/journal.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/registry.h"
#include "shim/tickets.h"

#include <utlist.h>

static struct ts_block *block_of_context(void *context)
{
    /* From the end, where removal is cheapest. */
    for (size_t i = ts_registry.count; i-- > 0;) {
        struct ts_block *block = ts_registry.entries[i].block;

        if (block->context == context && block->route != TS_ROUTE_STREAM_ORDERED)
            return block;
    }
    return NULL;
}

static void close_lane(struct ts_device *device, struct ts_lane *lane)
{
    if (lane->stream)
        TS_UNLOCKED(device->vendor->stream_destroy(lane->stream));
    lane->stream = NULL;
}

/* Blocks of other contexts are never paged, so they need neither the store nor the lanes. The
 * caller is the driver. */
static void leave_context(struct ts_device *device)
{
    struct ts_ledger *ledger = &device->planner.ledger;

    ts_moves_drain(device);
    while (ts_store_shrink(device) || ts_frame_shed(device))
        continue;
    close_lane(device, &device->outbound);
    close_lane(device, &device->inbound);
    device->context = ledger->regions ? ts_block_of(ledger->regions)->context : NULL;
    device->lost = false;
}

/* At exit the kernel takes everything back, and faster. All that matters is to leave the context
 * alone. */
static void stop_using(void *context)
{
    struct ts_device *device;

    LL_FOREACH (ts_process.devices, device)
        if (device->context == context)
            ts_device_lose(device, TS_FAILED);
}

static void free_everything_of(void *context)
{
    struct ts_device *device;
    struct ts_block *block;

    LL_FOREACH (ts_process.devices, device)
        if (ts_tickets_know(device, context))
            ts_wait_for_context(device->vendor, context);
    while ((block = block_of_context(context)))
        ts_block_retire(block);
    LL_FOREACH (ts_process.devices, device) {
        ts_mover_take_over(device);
        ts_journal_close();
        ts_tickets_abandon(device, context);
        if (device->context == context)
            leave_context(device);
        ts_mover_hand_back(device);
    }
}

void ts_context_ending(void *context)
{
    ts_lock();
    if (ts_process.exiting)
        stop_using(context);
    else
        free_everything_of(context);
    ts_unlock();
}
