#include "shim/budget.h"

#include "shim/host_memory.h"

#include <utlist.h>

#define DEFAULT_PERCENT 80

static uint64_t placed_bytes;

uint64_t ts_budget_limit(void)
{
    static uint64_t limit;
    static bool known;

    if (!known) {
        struct ts_host_memory host = ts_host_memory_read("");

        limit = ts_limit_bytes(&ts_process.config.host_limit, host.total,
                               host.total / 100 * DEFAULT_PERCENT / host.ranks);
        known = true;
    }
    return limit;
}

static uint64_t needed_by(const struct ts_device *device, uint64_t block_bytes)
{
    /* A piece leaves before another can come, and slabs come whole. */
    uint64_t room_to_swap = 2 * TS_UNIT_BYTES + device->store.slab_bytes;

    if (block_bytes <= ts_planner_capacity(&device->planner))
        return 0;
    return block_bytes - device->planner.spilling_capacity + room_to_swap;
}

/* All claims, with that of `changed` raised to at least `claim`. */
static uint64_t claims(const struct ts_device *changed, uint64_t claim)
{
    const struct ts_device *device;
    uint64_t sum = placed_bytes;

    LL_FOREACH (ts_process.devices, device) {
        uint64_t needed =
            device == changed ? claim : needed_by(device, ts_device_block_bytes(device));

        sum += ts_max(needed, device->pinned_bytes);
    }
    return sum;
}

bool ts_budget_admits(struct ts_device *device, uint64_t bytes)
{
    uint64_t needed = needed_by(device, ts_device_block_bytes(device) + bytes);
    uint64_t unpinned = ts_less(needed, device->pinned_bytes);

    if (!unpinned)
        return true;
    /* Other processes may have left less than the limit. Better to say so now than at a launch. */
    if (claims(device, needed) > ts_budget_limit() || !TS_UNLOCKED(ts_pinned_would_fit(unpinned)))
        return false;
    return claims(device, needed_by(device, ts_device_block_bytes(device) + bytes)) <=
           ts_budget_limit();
}

bool ts_budget_take(struct ts_device *device, uint64_t bytes)
{
    uint64_t total =
        device ? claims(device, device->pinned_bytes + bytes) : claims(NULL, 0) + bytes;

    if (total > ts_budget_limit())
        return false;
    *(device ? &device->pinned_bytes : &placed_bytes) += bytes;
    return true;
}

void ts_budget_return(struct ts_device *device, uint64_t bytes)
{
    *(device ? &device->pinned_bytes : &placed_bytes) -= bytes;
}
