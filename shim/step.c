#include "shim/step.h"

#include "shim/frames.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/notice.h"
#include "shim/reclaim.h"
#include "shim/rescue.h"
#include "shim/spill.h"
#include "shim/step_limits.h"
#include "shim/tickets.h"

static struct ts_queues *queues_of(struct ts_device *device)
{
    return &device->planner.ledger.queues;
}

struct ts_frame *ts_step_find_frame(struct ts_device *device, const struct ts_unit *unit)
{
    struct ts_planner *planner = &device->planner;
    struct ts_frame *frame;

    while (!(frame = ts_frame_reuse(device, unit->bytes))) {
        uint64_t needed = device->frame_bytes + unit->bytes;
        struct ts_unit *dead = ts_plan_next_drop(planner, unit);
        /* A job that fits may use the driver's reserve, but not for what it does not need. */
        uint64_t room = !device->engaged || (unit->holds && !dead) ? ts_planner_capacity(planner)
                                                                   : planner->spilling_capacity;

        if (needed <= room)
            return ts_frame_create(device, TS_TIER_HBM, unit->bytes);
        if (ts_step_should_shed(needed, room, device->pool_bytes, dead))
            ts_frames_shed_for_new(device);
        else if (!dead || !ts_move_drop(device, ts_piece_of(dead)))
            break;
    }
    return frame;
}

static bool bring(struct ts_device *device, struct ts_unit *unit)
{
    struct ts_frame *frame = ts_step_find_frame(device, unit);

    if (!frame)
        return false;
    if (unit->holds && unit->where == TS_NOWHERE)
        device->last_late_birth = ts_now();
    return ts_move_start(device, ts_piece_of(unit), frame);
}

static struct ts_unit *first_wanted(struct ts_device *device)
{
    return ts_plan_next_wanted(&device->planner);
}

/* `coming` may yet join the lane. */
static bool has_room(const struct ts_lane *lane, uint64_t coming, uint64_t longest_burst)
{
    return ts_step_lane_has_room(lane->bytes + coming, (lane->pieces ? lane->burst : 0) + coming,
                                 longest_burst);
}

/* What is fetched ahead must not take HBM that someone is waiting for. */
static bool may_look_ahead(struct ts_device *device)
{
    return device->engaged && !device->gate && !ts_moves_keep_failing(device) &&
           !queues_of(device)->wanted_bytes;
}

static struct ts_unit *next_revival(struct ts_device *device)
{
    return may_look_ahead(device) ? ts_plan_next_revival(&device->planner) : NULL;
}

static struct ts_unit *next_load(struct ts_device *device)
{
    bool may_load = may_look_ahead(device) &&
                    has_room(&device->inbound, 0, ts_step_burst(device->copying_tickets));

    return may_load ? ts_plan_next_load(&device->planner) : NULL;
}

static bool bring_in(struct ts_device *device, struct ts_unit *(*next)(struct ts_device *))
{
    struct ts_unit *unit;
    unsigned started = 0;

    while (started < TS_STARTS_PER_STEP && (unit = next(device)) && bring(device, unit))
        started++;
    return started;
}

static bool may_send(struct ts_device *device)
{
    bool is_urgent = queues_of(device)->wanted_bytes || device->planner.claimed ||
                     device->frame_bytes > ts_planner_capacity(&device->planner);
    uint64_t longest_burst = ts_step_outbound_burst(
        device->copying_tickets, ts_now() - device->last_late_birth, device->pool_bytes);

    return has_room(&device->outbound, device->checks.bytes, longest_burst) &&
           !ts_checks_are_busy(&device->checks) && (is_urgent || !ts_moves_keep_failing(device));
}

static bool send_out(struct ts_device *device)
{
    struct ts_unit *unit;
    unsigned refusals = 0;
    bool any = false;

    while (may_send(device) && (unit = ts_plan_next_eviction(&device->planner))) {
        ts_notice_spilling(device);

        struct ts_store *store;
        enum ts_spill_outcome outcome = ts_spill_find_room(device, ts_piece_of(unit), &store);

        /* By the time that the last store has refused, the first may be asked again. */
        if (outcome == TS_SPILL_REFUSED && refusals++ < TS_STORE_COUNT)
            continue;
        if (outcome != TS_SPILL_READY)
            return outcome == TS_SPILL_PREPARED || any;
        if (!ts_move_store(device, ts_piece_of(unit), store))
            break;
        any = true;
    }
    return any;
}

static bool write_ahead(struct ts_device *device)
{
    struct ts_unit *unit;
    bool any = false;

    while (!device->gate && !ts_moves_keep_failing(device) && may_send(device) &&
           (unit = ts_ahead_next(queues_of(device))))
        any |= ts_move_ahead(device, ts_piece_of(unit));
    return any;
}

static bool tidy_up(struct ts_device *device)
{
    struct ts_planner *planner = &device->planner;
    struct ts_unit *unit;
    bool any = false;

    while ((unit = ts_queue_first(queues_of(device), TS_QUEUE_LITTER)) &&
           ts_move_drop(device, ts_piece_of(unit)))
        any = true;
    while (planner->evicts_all && (unit = ts_plan_next_drop(planner, NULL)) &&
           ts_move_drop(device, ts_piece_of(unit)))
        any = true;
    while (device->frame_bytes > planner->spilling_capacity &&
           (ts_frame_shed(device) ||
            ((unit = ts_plan_next_drop(planner, NULL)) && ts_move_drop(device, ts_piece_of(unit)))))
        any = true;
    return any;
}

static bool runs_short(struct ts_device *device)
{
    return device->frame_bytes + queues_of(device)->wanted_bytes > device->planner.capacity;
}

bool ts_step(struct ts_device *device)
{
    bool progressed = false;
    uint64_t shortfall = 0;

    if (!device->context || device->lost)
        return false;
    if (!device->engaged && runs_short(device))
        ts_mover_engage(device);
    progressed |= ts_tickets_poll(device);
    progressed |= ts_moves_poll(device);
    progressed |= ts_reclaim_serve(device);
    if (device->engaged) {
        ts_checks_prepare(device);
        if (ts_now() > device->measure_after)
            ts_device_measure(device);
        shortfall = ts_plan(&device->planner);
        progressed |= tidy_up(device);
    }
    progressed |= bring_in(device, first_wanted);
    progressed |= bring_in(device, next_revival);
    progressed |= bring_in(device, next_load);

    /* Granting access to a mapping needs the engine that copies to the host, and while that is
     * busy each grant waits a whole millisecond for its turn. So the outbound lane is left to run
     * dry while anything waits to be mapped; the backlog then clears in 30 microseconds each. */
    if (device->filled)
        progressed |= ts_move_map_next(device);
    device->stranded &= ts_moves_pending(device) || queues_of(device)->wanted_bytes;
    if (!device->filled && device->engaged) {
        progressed |= send_out(device);
        progressed |= write_ahead(device);
    }

    if (progressed) {
        device->last_progress = ts_now();
        device->futile_steps = 0;
    }
    return ts_rescue(device, progressed, shortfall > device->planner.claimed) || progressed;
}
