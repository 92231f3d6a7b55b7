#include "shim/stress.h"

#include "shim/message.h"
#include "shim/mover.h"

struct round {
    const struct ts_device *device;
    uint64_t last_submission;
};

static bool is_bare(void *argument)
{
    const struct round *round = argument;
    const struct ts_planner *planner = &round->device->planner;
    const struct ts_queues *queues = &planner->ledger.queues;

    return queues->pending_from > round->last_submission &&
           !ts_queue_first(queues, TS_QUEUE_IDLE) && !ts_plan_next_eviction(planner) &&
           !ts_plan_next_drop(planner, NULL);
}

void ts_stress(struct ts_device *device)
{
    struct round round = {device, device->planner.ledger.queues.submissions};

    if (!device->context || !ts_mover_engage(device))
        return;
    if (!device->announced)
        ts_warn("stress is set, so all idle memory of device %d spills to host", device->ordinal);
    device->announced = device->planner.spilling = device->planner.evicts_all = true;
    ts_mover_take_over(device);
    ts_mover_drive(device, is_bare, &round, TS_STALL);
    ts_mover_hand_back(device);
}
