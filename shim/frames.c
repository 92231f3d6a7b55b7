#include "shim/frames.h"

#include "shim/budget.h"
#include "shim/message.h"
#include "shim/reclaim.h"
#include "shim/recorder.h"
#include "shim/spill.h"
#include "shim/step_limits.h"

#include <stdlib.h>
#include <utlist.h>

static bool take_host_memory(struct ts_device *device, uint64_t bytes)
{
    if (!device->facts.can_map_host) {
        ts_warn_once("device %d cannot map host memory, so what one launch uses must fit its HBM",
                     device->ordinal);
        return false;
    }
    if (!TS_UNLOCKED(ts_pinned_would_fit(bytes)))
        return false;
    while (!ts_budget_take(device, TS_TIER_HOST, bytes))
        if (!ts_spill_vacate(device, TS_BANK_DRAM))
            return ts_reclaim_and_take(device, TS_TIER_HOST, bytes) ||
                   (ts_quota_widen() && ts_budget_take(device, TS_TIER_HOST, bytes));
    return true;
}

/* Someone else has taken HBM that we counted on. */
static void learn_of_shortage(struct ts_device *device, uint64_t bytes)
{
    ts_device_measure(device);
    device->ceiling = ts_min(device->ceiling, device->frame_bytes + bytes - 1);
    ts_device_update_capacity(device);
}

struct ts_frame *ts_frame_adopt(struct ts_device *device, enum ts_tier tier, uint64_t handle,
                                uint64_t bytes)
{
    struct ts_frame *frame = malloc(sizeof *frame);

    if (!frame)
        return NULL;
    *frame = (struct ts_frame){.handle = handle, .bytes = bytes, .tier = tier};
    *(tier == TS_TIER_HBM ? &device->frame_bytes : &device->in_place_bytes) += bytes;
    if (tier == TS_TIER_HOST)
        ts_quota_note_pinned(tier, (int64_t)bytes);
    ts_record_held(tier, (int64_t)bytes);
    return frame;
}

static unsigned busy_lanes(const struct ts_device *device)
{
    return (device->inbound.pieces ? 1 : 0) | (device->outbound.pieces ? 2 : 0);
}

static enum ts_status create_in_hbm(struct ts_device *device, uint64_t bytes, uint64_t *handle)
{
    unsigned lanes = busy_lanes(device);
    uint64_t ready = ts_scrubbing_ends(&device->scrubbing, lanes), began;

    device->coming_bytes = bytes;
    while ((began = ts_now()) < ready)
        ts_wait(&device->changed, &ts_process.lock, ready - began);
    ts_unlock();

    enum ts_status status = device->vendor->create(device->ordinal, TS_TIER_HBM, bytes, handle);
    uint64_t took = ts_now() - began;

    ts_lock();
    device->coming_bytes = 0;
    ts_scrubbing_note(&device->scrubbing, lanes, began, took);
    return status;
}

struct ts_frame *ts_frame_create(struct ts_device *device, enum ts_tier tier, uint64_t bytes)
{
    struct ts_frame *frame = NULL;
    uint64_t handle;

    if (tier == TS_TIER_HOST && !take_host_memory(device, bytes))
        return NULL;

    enum ts_status status =
        tier == TS_TIER_HBM
            ? create_in_hbm(device, bytes, &handle)
            : TS_UNLOCKED(device->vendor->create(device->ordinal, tier, bytes, &handle));

    if (status != TS_OK)
        ts_info("cannot get %s of %s: %s", ts_size_text(bytes).text, ts_tier_name(tier),
                device->vendor->last_error());
    else if (!(frame = ts_frame_adopt(device, tier, handle, bytes)))
        TS_UNLOCKED(device->vendor->release(handle));
    if (status == TS_FAILED && tier == TS_TIER_HOST)
        ts_warn_once("device %d cannot map host memory of NUMA node %d (%s), so nothing can be "
                     "used in place; paging does not need that",
                     device->ordinal, device->facts.numa_node, device->vendor->last_error());
    if (!frame && tier == TS_TIER_HOST)
        ts_budget_return(device, TS_TIER_HOST, bytes);
    if (status == TS_FAULT)
        ts_device_lose(device, status);
    else if (status == TS_FULL && tier == TS_TIER_HBM)
        learn_of_shortage(device, bytes);
    return frame;
}

/* Reserving addresses takes the longer the more there are, up to ten times what a frame does. So
 * those of aliases are all of one size, and a few are kept for the next frames. */
static uint64_t alias_bytes(const struct ts_frame *frame)
{
    return ts_max(frame->bytes, TS_UNIT_BYTES);
}

static bool take_addresses(struct ts_device *device, uint64_t bytes, uint64_t *address)
{
    if (bytes != TS_UNIT_BYTES || !device->spare_alias_count)
        return TS_UNLOCKED(device->vendor->reserve(bytes, address)) == TS_OK;
    *address = device->spare_aliases[--device->spare_alias_count];
    return true;
}

static void put_addresses(struct ts_device *device, uint64_t bytes, uint64_t address)
{
    if (bytes == TS_UNIT_BYTES && device->spare_alias_count < TS_SPARE_ALIASES)
        device->spare_aliases[device->spare_alias_count++] = address;
    else
        TS_UNLOCKED(device->vendor->unreserve(address, bytes));
}

void ts_frames_give_up_addresses(struct ts_device *device)
{
    while (device->spare_alias_count) {
        uint64_t address = device->spare_aliases[--device->spare_alias_count];

        TS_UNLOCKED(device->vendor->unreserve(address, TS_UNIT_BYTES));
    }
}

void ts_frame_destroy(struct ts_device *device, struct ts_frame *frame)
{
    const struct ts_vendor *vendor = device->vendor;

    frame->is_doomed = true;
    if (frame->checks)
        return;
    if (frame->alias && TS_UNLOCKED(vendor->unmap(frame->alias, frame->bytes)) == TS_OK)
        put_addresses(device, alias_bytes(frame), frame->alias);
    TS_UNLOCKED(vendor->release(frame->handle));
    if (frame->tier == TS_TIER_HBM)
        device->scrubbing.released = ts_now();
    *(frame->tier == TS_TIER_HBM ? &device->frame_bytes : &device->in_place_bytes) -= frame->bytes;
    if (frame->tier == TS_TIER_HOST) {
        ts_budget_return(device, TS_TIER_HOST, frame->bytes);
        ts_quota_note_pinned(frame->tier, -(int64_t)frame->bytes);
    }
    ts_process.frames_released += frame->tier == TS_TIER_HBM;
    ts_record_held(frame->tier, -(int64_t)frame->bytes);
    free(frame);
    if (!device->frame_bytes && !device->in_place_bytes)
        ts_frames_give_up_addresses(device);
}

bool ts_frame_map(struct ts_device *device, const struct ts_frame *frame, uint64_t address,
                  uint64_t accessors)
{
    const struct ts_vendor *vendor = device->vendor;

    ts_unlock();
    enum ts_status status = vendor->map(address, frame->bytes, frame->handle);
    if (status == TS_OK && (status = vendor->grant(address, frame->bytes, accessors)) != TS_OK)
        vendor->unmap(address, frame->bytes);
    ts_lock();
    if (status != TS_OK)
        ts_info("cannot map %s: %s", ts_size_text(frame->bytes).text, vendor->last_error());
    if (status == TS_FAULT)
        ts_device_lose(device, status);
    return status == TS_OK;
}

bool ts_frame_make_alias(struct ts_device *device, struct ts_frame *frame)
{
    uint64_t address;

    if (frame->alias)
        return true;
    if (!take_addresses(device, alias_bytes(frame), &address))
        return false;
    if (ts_frame_map(device, frame, address, UINT64_C(1) << device->ordinal))
        frame->alias = address;
    else
        TS_UNLOCKED(device->vendor->unreserve(address, alias_bytes(frame)));
    return frame->alias;
}

void ts_frame_put(struct ts_device *device, struct ts_frame *frame)
{
    if (frame->tier != TS_TIER_HBM) {
        ts_frame_destroy(device, frame);
        return;
    }
    DL_APPEND(device->pool, frame);
    device->pool_bytes += frame->bytes;
}

static struct ts_frame *unpool(struct ts_device *device, struct ts_frame *frame)
{
    DL_DELETE(device->pool, frame);
    device->pool_bytes -= frame->bytes;
    return frame;
}

struct ts_frame *ts_frame_reuse(struct ts_device *device, uint64_t bytes)
{
    struct ts_frame *frame;

    DL_SEARCH_SCALAR(device->pool, frame, bytes, bytes);
    return frame ? unpool(device, frame) : NULL;
}

bool ts_frame_shed(struct ts_device *device)
{
    if (!device->pool)
        return false;
    ts_frame_destroy(device, unpool(device, device->pool));
    return true;
}

void ts_frames_shed_for_new(struct ts_device *device)
{
    uint64_t batch =
        ts_scrubbing_is_slow(&device->scrubbing, busy_lanes(device)) ? TS_POOL_KEPT : 0;
    uint64_t left = ts_less(device->pool_bytes, batch);

    while (ts_frame_shed(device) && device->pool_bytes > left)
        continue;
}
