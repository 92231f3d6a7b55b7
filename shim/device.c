#include "shim/device.h"

#include "shim/journal.h"
#include "shim/leeway.h"
#include "shim/limits.h"
#include "shim/notice.h"
#include "shim/quota.h"
#include "shim/recorder.h"
#include "shim/registry.h"

#include <stdlib.h>
#include <utlist.h>

#define MEASURE_EVERY TS_MS(1000)
#define LARGEST_SLAB TS_UNANNOUNCED_BYTES

struct ts_device *ts_device_find(const struct ts_vendor *vendor, int ordinal)
{
    struct ts_device *device;

    LL_FOREACH (ts_process.devices, device)
        if (device->ordinal == ordinal && device->vendor == vendor)
            break;
    return device;
}

/* From the top, where it is least likely to be the ordinal of a device that is still to come. */
static int choose_number(int ordinal)
{
    const struct ts_device *device;
    uint64_t vacant = UINT64_MAX;

    _Static_assert(TS_MAX_DEVICES == 64, "one bit for each number");
    LL_FOREACH (ts_process.devices, device)
        vacant &= ~(UINT64_C(1) << device->number);
    return !vacant || vacant >> ordinal & 1 ? ordinal : 63 - __builtin_clzll(vacant);
}

static void set_limits(struct ts_device *device)
{
    const struct ts_config *config = &ts_process.config;
    uint64_t total = device->facts.total_bytes;

    device->limit = ts_limit_bytes(&config->hbm_limit, total, UINT64_MAX);
    device->reserve = ts_hbm_reserve(config, total);
    device->ceiling = total;
    for (unsigned i = 0; i < TS_STORE_COUNT; i++) {
        enum ts_tier tier = ts_store_tier(i);
        uint64_t slab = ts_min(LARGEST_SLAB, ts_min(total, ts_quota_part(ts_bank_of(tier))) / 16);

        device->stores[i] =
            (struct ts_store){.device = device,
                              .tier = tier,
                              .slab_bytes = ts_max(slab / TS_UNIT_BYTES, 1) * TS_UNIT_BYTES};
    }
    ts_device_update_capacity(device);
}

struct ts_device *ts_device_get(const struct ts_origin *origin)
{
    struct ts_device *device = ts_device_find(origin->vendor, origin->device);
    struct ts_device_facts facts;

    if (device)
        return device;
    if (TS_UNLOCKED(origin->vendor->describe(origin->device, &facts)) != TS_OK)
        return NULL;
    if ((device = ts_device_find(origin->vendor, origin->device)))
        return device;

    device = calloc(1, sizeof *device);
    if (!device || !ts_planner_init(&device->planner)) {
        free(device);
        return NULL;
    }
    device->vendor = origin->vendor;
    device->ordinal = origin->device;
    device->number = choose_number(origin->device);
    device->facts = facts;
    device->registry = ts_registry_for(device);
    device->facts.can_remap &= facts.granularity && TS_UNIT_BYTES % facts.granularity == 0;
    device->accessors = UINT64_C(1) << origin->device;
    /* It has no earlier work that a capture would have had to fence. */
    device->beside_capture = ts_process.captures;
    pthread_cond_init(&device->wake, NULL);
    pthread_cond_init(&device->changed, NULL);
    set_limits(device);
    ts_journal_close();
    LL_APPEND(ts_process.devices, device);
    ts_record_device(device->number, device->ordinal, device->vendor->name, &facts,
                     ts_min(device->limit, facts.total_bytes));
    return device;
}

void ts_device_update_capacity(struct ts_device *device)
{
    struct ts_planner *planner = &device->planner;
    uint64_t allowed = ts_less(device->limit, device->vendor_bytes + device->promised_of_limit);
    uint64_t there = ts_less(device->ceiling, device->promised_of_device);
    /* Even a job that fits leaves this much, or the driver could not map the first spill. */
    uint64_t sliver = device->reserve / 8 / TS_GRANULE_BYTES * TS_GRANULE_BYTES;

    planner->capacity = ts_min(allowed, ts_less(there, sliver));
    planner->spilling_capacity = ts_min(allowed, ts_less(there, device->reserve));
    planner->ledger.newborn_limit = planner->capacity / 8;
}

void ts_device_measure(struct ts_device *device)
{
    uint64_t free_bytes;

    device->measure_after = ts_now() + MEASURE_EVERY;
    if (TS_UNLOCKED(device->vendor->free_memory(&free_bytes)) == TS_OK)
        device->ceiling = device->frame_bytes + free_bytes;
    ts_device_update_capacity(device);
}

/* The vendor's pools and managed memory take theirs at other times, which only the next measurement
 * shows. A device that is not paged is never measured. */
bool ts_device_limit_covers(const struct ts_device *device, enum ts_route route)
{
    return route == TS_ROUTE_STREAM_ORDERED ? !device->facts.can_remap : route != TS_ROUTE_MANAGED;
}

void ts_device_count_vendor(struct ts_device *device, enum ts_route route, int64_t bytes)
{
    ts_record_held(TS_TIER_HBM, bytes);
    if (!ts_device_limit_covers(device, route))
        return;
    device->vendor_bytes += (uint64_t)bytes;
    if (bytes > 0)
        device->ceiling = ts_less(device->ceiling, (uint64_t)bytes);
    ts_device_update_capacity(device);
}

void ts_device_lose(struct ts_device *device, enum ts_status status)
{
    device->lost = true;
    if (status == TS_FAULT)
        ts_notice_fault(device);
    pthread_cond_broadcast(&device->changed);
}
