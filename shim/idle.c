#include "shim/idle.h"

#include "shim/mover.h"

struct target {
    const struct ts_device *device;
    uint64_t submission;
};

static bool is_reached(void *argument)
{
    const struct target *target = argument;

    return ts_process.frozen ||
           target->device->planner.ledger.queues.pending_from > target->submission;
}

static void begin_wait(struct ts_device *device, const void *context)
{
    struct target target = {device, device->planner.ledger.queues.submissions};

    /* The link keeps working for as long as the program's own kernels do. */
    if (device->planner.spilling && context == device->context)
        ts_mover_await(device, is_reached, &target);
    device->idle_waiters++;
}

static void end_wait(struct ts_device *device)
{
    device->idle_waiters--;
    ts_mover_wake(device);
}

enum ts_status ts_wait_for_context(struct ts_device *device, void *context)
{
    const struct ts_vendor *vendor = device->vendor;
    struct ts_visit visit;

    begin_wait(device, context);
    ts_unlock();
    enum ts_status status = vendor->enter(context, &visit);
    if (status == TS_OK) {
        status = vendor->synchronize();
        vendor->leave(&visit);
    }
    ts_lock();
    end_wait(device);
    return status;
}

/* Set between begin and end. The device may come into use meanwhile, so end cannot look it up. */
static __thread struct ts_device *awaited __attribute__((tls_model("initial-exec")));

void ts_device_wait_begin(const struct ts_origin *origin)
{
    ts_lock();
    if ((awaited = ts_device_find(origin->vendor, origin->device)))
        begin_wait(awaited, origin->context);
    ts_unlock();
}

void ts_device_wait_end(void)
{
    if (!awaited)
        return;
    ts_lock();
    end_wait(awaited);
    ts_unlock();
}
