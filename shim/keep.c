/* Memory that can be reached without a launch that we see, and so has to stay mapped. */
#include "shim/message.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/registry.h"
#include "shim/tickets.h"

#include <utlist.h>

static bool is_settled(void *argument)
{
    const struct ts_device *device = argument;
    const struct ts_region *region;

    DL_FOREACH (device->planner.ledger.regions, region)
        if (region->kept && !ts_block_is_mapped(ts_block_of(region)))
            return false;
    return !device->gate;
}

static enum ts_status keep_all(struct ts_device *device, bool dead_too)
{
    struct ts_region *region;

    DL_FOREACH (device->planner.ledger.regions, region)
        if (dead_too || region->living)
            ts_ledger_keep(&device->planner.ledger, region, true);
    return ts_mover_await(device, is_settled, device) == TS_FULL ? TS_FULL : TS_OK;
}

enum ts_status ts_graphs_used(void)
{
    struct ts_device *device;
    enum ts_status status = TS_OK;

    if (ts_process.frozen || ts_process.config.mode == TS_MODE_OBSERVE)
        return TS_OK;
    ts_lock();
    if (!ts_process.uses_graphs)
        ts_warn(
            "graphs are not tiered: from here on nothing is paged, and memory that does not fit "
            "is used in place in host memory");
    ts_process.uses_graphs = true;
    /* Live blocks first, so that it is the dead ones that HBM has no room for. */
    for (device = ts_process.devices; device && status == TS_OK; device = device->next)
        if ((status = keep_all(device, false)) == TS_OK)
            status = keep_all(device, true);
    if (status == TS_OK) {
        ts_process.frozen = true;
        LL_FOREACH (ts_process.devices, device) {
            ts_mover_take_over(device);
            ts_tickets_abandon(device, NULL);
            ts_mover_hand_back(device);
        }
    }
    ts_unlock();
    return status;
}
