#include "shim/room.h"

#include "shim/budget.h"
#include "shim/capture.h"
#include "shim/hot.h"
#include "shim/journal.h"
#include "shim/mover.h"
#include "shim/rebalance.h"
#include "shim/step.h"

/* How much more to give back each time a call fails that does not say what it wanted. */
#define LARGEST_GUESS TS_MIB(128)

static __thread struct promise {
    struct ts_device *device;
    uint64_t of_limit, of_device;
} promise __attribute__((tls_model("initial-exec")));

static void set_promise(struct ts_device *device, uint64_t of_limit, uint64_t of_device)
{
    if (promise.device) {
        promise.device->promised_of_limit -= promise.of_limit;
        promise.device->promised_of_device -= promise.of_device;
        /* What the vendor made of the room has to be measured. */
        if (promise.of_device)
            promise.device->measure_after = 0;
        ts_device_update_capacity(promise.device);
    }
    promise = (struct promise){device, of_limit, of_device};
    if (device) {
        device->promised_of_limit += of_limit;
        device->promised_of_device += of_device;
        ts_device_update_capacity(device);
    }
}

void ts_room_hold_until_freed(struct ts_device *device, uint64_t bytes)
{
    if (device->limit != UINT64_MAX)
        set_promise(device, bytes, 0);
}

void ts_room_end_promise_locked(void)
{
    set_promise(NULL, 0, 0);
}

TS_HOT void ts_room_end_promise(void)
{
    if (!promise.device)
        return;
    ts_lock();
    ts_room_end_promise_locked();
    ts_unlock();
}

static bool is_within_capacity(void *argument)
{
    const struct ts_device *device = argument;

    return device->frame_bytes + device->coming_bytes <= device->planner.capacity;
}

/* Settled: all that can be paged out has been chosen, and it will not be enough. */
static bool is_within_capacity_or_stuck(void *argument)
{
    struct ts_device *device = argument;

    return is_within_capacity(device) ||
           (device->planner.spilling &&
            device->planner.ledger.queues.fixed_bytes > device->planner.capacity);
}

/* As the driver. TS_FULL: no tier could take what would have to leave. TS_PENDING: it cannot be
 * moved now. */
static enum ts_status shrink_to_capacity(struct ts_device *device)
{
    const struct ts_planner *planner = &device->planner;
    uint64_t deadline = ts_now() + TS_LONG_STALL;
    bool may_help = true;

    if (is_within_capacity(device))
        return TS_OK;
    ts_journal_close();
    ts_ledger_note_allocation(&device->planner.ledger);
    if (!(ts_budget_admits(device, 0, 0) || (ts_quota_widen() && ts_budget_admits(device, 0, 0))) ||
        !ts_mover_engage(device))
        return TS_FULL;
    while (may_help && !is_within_capacity(device) && !device->lost && ts_now() < deadline) {
        ts_mover_drive(device, is_within_capacity_or_stuck, device, TS_STALL);
        bool drained =
            ts_demote(device, ts_less(planner->ledger.queues.fixed_bytes, planner->capacity));

        if (drained)
            ts_mover_drive(device, is_within_capacity, device, TS_STALL);
        else /* Let held launches through: a kernel may be waiting for one. */
            ts_wait(&device->wake, &ts_process.lock, TS_MS(1));
        may_help = !drained || (device->tickets && !ts_process.captures);
    }
    return is_within_capacity(device) ? TS_OK : TS_PENDING;
}

enum ts_status ts_room_for_vendor(struct ts_device *device, uint64_t bytes, bool for_certain)
{
    if (device->limit == UINT64_MAX && !for_certain)
        return TS_OK;
    if (bytes > ts_less(device->limit, device->vendor_bytes + device->promised_of_limit))
        return TS_FULL;
    set_promise(device, bytes, for_certain ? bytes : 0);
    if (!for_certain && is_within_capacity(device))
        return TS_OK;

    ts_mover_take_over(device);
    if (for_certain)
        ts_device_measure(device);
    enum ts_status status =
        device->promised_of_device <= device->ceiling ? shrink_to_capacity(device) : TS_FULL;
    if (status != TS_OK)
        ts_room_end_promise_locked();
    ts_mover_hand_back(device);
    return status;
}

/* TS_PENDING: nothing could be given back now. */
static enum ts_status give_back(struct ts_device *device, uint64_t bytes)
{
    uint64_t of_limit = promise.device == device ? promise.of_limit : 0;
    uint64_t guess = ts_max(TS_GRANULE_BYTES, ts_min(LARGEST_GUESS, device->reserve));
    enum ts_status status = TS_FULL;

    ts_mover_take_over(device);
    ts_device_measure(device);

    /* What is free now was not enough, whatever the call asked for. */
    uint64_t before = device->frame_bytes;
    uint64_t wanted = ts_max(bytes, device->ceiling - before + ts_min(guess, before));

    if (wanted <= device->ceiling) {
        set_promise(device, of_limit, wanted);
        status = shrink_to_capacity(device) == TS_PENDING ? TS_PENDING : TS_FULL;
        if (device->frame_bytes < before)
            status = TS_OK;
    }
    ts_mover_hand_back(device);
    return status;
}

/* Since this thread last asked. Another may have made the room between its refusal and now, and
 * left nothing more to give back. */
static bool has_released_more(void)
{
    static __thread uint64_t seen __attribute__((tls_model("initial-exec")));
    bool has = ts_process.frames_released != seen;

    seen = ts_process.frames_released;
    return has;
}

bool ts_make_room(const struct ts_origin *origin, uint64_t bytes)
{
    uint64_t deadline = ts_now() + TS_LONG_STALL;
    enum ts_status status = TS_FULL;

    ts_lock();
    struct ts_device *device = ts_device_find(origin->vendor, origin->device);

    while (device && device->frame_bytes && !device->lost) {
        bool met_capture = ts_process.captures;

        if ((status = give_back(device, bytes)) != TS_PENDING)
            break;
        /* One that has ended since may be why nothing moved. */
        if (!ts_capture_outwait(deadline) && (!met_capture || ts_process.captures))
            break;
    }

    bool is_worth_repeating = device && has_released_more() && bytes <= device->ceiling;

    ts_unlock();
    return status == TS_OK || is_worth_repeating;
}
