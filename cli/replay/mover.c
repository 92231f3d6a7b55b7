/* The order in which the mover asks the planner and acts. It follows shim/step.c. */
#include "cli/replay/costs.h"
#include "cli/replay/simulation.h"
#include "policy/heat.h"
#include "shim/step_limits.h"

#include <utlist.h>

static struct ts_unit *first_in(const struct ts_simulation *sim, enum ts_queue queue)
{
    return ts_queue_first(&sim->planner.ledger.queues, queue);
}

static bool lane_has_room(const struct ts_simulation *sim, enum ts_direction way)
{
    const struct ts_sim_lane *lane = &sim->lanes[way];
    uint64_t longest_burst =
        way == TS_INWARD ? ts_step_burst(sim->copying_launches)
                         : ts_step_outbound_burst(sim->copying_launches,
                                                  sim->now - sim->last_late_birth, sim->pool_bytes);

    return ts_step_lane_has_room(lane->bytes, lane->burst, longest_burst);
}

static bool may_look_ahead(const struct ts_simulation *sim)
{
    return sim->is_engaged && !sim->is_gated && !sim->planner.ledger.queues.wanted_bytes;
}

static struct ts_unit *next_wanted(struct ts_simulation *sim)
{
    return ts_plan_next_wanted(&sim->planner);
}

static struct ts_unit *next_revival(struct ts_simulation *sim)
{
    return may_look_ahead(sim) ? ts_plan_next_revival(&sim->planner) : NULL;
}

static struct ts_unit *next_load(struct ts_simulation *sim)
{
    return may_look_ahead(sim) && lane_has_room(sim, TS_INWARD) ? ts_plan_next_load(&sim->planner)
                                                                : NULL;
}

static bool bring_in(struct ts_simulation *sim, struct ts_unit *(*next)(struct ts_simulation *))
{
    unsigned started = 0;

    for (struct ts_unit *unit; started < TS_STARTS_PER_STEP && (unit = next(sim)) &&
                               ts_sim_find_frame(sim, ts_sim_piece_of(unit));
         started++)
        ts_sim_bring(sim, ts_sim_piece_of(unit));
    return started;
}

static bool send_out(struct ts_simulation *sim)
{
    bool any = false;

    for (struct ts_unit *unit;
         lane_has_room(sim, TS_OUTWARD) && (unit = ts_plan_next_eviction(&sim->planner));) {
        any = true;
        if (!ts_sim_evict(sim, ts_sim_piece_of(unit)))
            break;
    }
    return any;
}

static bool write_ahead(struct ts_simulation *sim)
{
    struct ts_unit *unit;
    bool any = false;

    while (!sim->is_gated && lane_has_room(sim, TS_OUTWARD) &&
           (unit = ts_ahead_next(&sim->planner.ledger.queues)))
        any |= ts_sim_write_ahead(sim, ts_sim_piece_of(unit));
    return any;
}

static bool tidy_up(struct ts_simulation *sim)
{
    struct ts_unit *unit;
    bool any = false;

    for (; (unit = first_in(sim, TS_QUEUE_LITTER)); any = true)
        ts_sim_drop(sim, ts_sim_piece_of(unit));
    for (; sim->frame_bytes > sim->planner.capacity && !sim->out_of_memory; any = true) {
        if (ts_sim_shed_frame(sim))
            continue;
        if (!(unit = ts_plan_next_drop(&sim->planner, NULL)))
            break;
        ts_sim_drop(sim, ts_sim_piece_of(unit));
    }
    return any;
}

static bool retire(struct ts_simulation *sim)
{
    bool any = sim->retired < sim->finished;

    while (sim->retired < sim->finished)
        sim->copying_launches -= sim->job->launches.at[sim->retired++].crosses_link;
    if (sim->is_engaged)
        ts_ledger_retire(&sim->planner.ledger, (uint64_t)sim->retired + 1);
    return any;
}

/* ---- Memory in place ---- */

static bool may_move(const struct ts_simulation *sim, const struct ts_sim_block *block)
{
    return block->has_tensors || !sim->job->has_tensors || sim->scenario->mode != TS_MODE_AUTO;
}

/* What is in place, and what the pager cannot evict. `all` includes what it soon will be able to.
 */
static struct ts_heat *list_heat(struct ts_simulation *sim, bool all, size_t *count)
{
    TS_ARRAY(struct ts_heat) list = {0};
    struct ts_region *region;

    DL_FOREACH (sim->planner.ledger.regions, region) {
        for (struct ts_unit *unit = region->units; unit < region->units + region->unit_count;
             unit++) {
            struct ts_sim_piece *piece = ts_sim_piece_of(unit);
            bool in_hbm = unit->where == TS_IN_HBM;
            bool is_stuck = region->kept || (all && (unit->holds || unit->recent));

            if (piece->is_mapped && (all || may_move(sim, piece->block)) && (!in_hbm || is_stuck))
                sim->out_of_memory |= !TS_ARRAY_PUSH(
                    list, (struct ts_heat){piece, unit->bytes, piece->uses + piece->block->uses,
                                           in_hbm, false});
        }
    }
    *count = list.count;
    return list.at;
}

static bool demote_coldest(struct ts_simulation *sim)
{
    size_t count;
    struct ts_heat *list = list_heat(sim, true, &count);

    if (count)
        ts_heat_rank(list, count);

    bool found = count && list[count - 1].in_hbm;

    if (found)
        ts_sim_map_in_place(sim, list[count - 1].owner);
    free(list);
    return found;
}

static bool is_under_way(const struct ts_simulation *sim)
{
    return sim->lanes[TS_INWARD].pieces || sim->lanes[TS_OUTWARD].pieces || sim->filled ||
           sim->retired < sim->submitted;
}

/* What the program waits for will never fit, or nothing is left that could make room for it. */
static bool rescue(struct ts_simulation *sim, bool progressed, bool is_short)
{
    struct ts_unit *unit = ts_plan_last_wanted(&sim->planner);
    bool is_stuck = !progressed && !is_under_way(sim) && sim->host == TS_HOST_WAITS;

    if (unit && (is_short || is_stuck)) {
        ts_sim_map_in_place(sim, ts_sim_piece_of(unit));
        return true;
    }
    return is_stuck && sim->frame_bytes > sim->planner.capacity && demote_coldest(sim);
}

static bool try_step(struct ts_simulation *sim)
{
    struct ts_planner *planner = &sim->planner;
    uint64_t shortfall = 0;

    if (!sim->is_engaged &&
        sim->frame_bytes + planner->ledger.queues.wanted_bytes > planner->capacity) {
        sim->is_engaged = true;
        ts_planner_engage(planner);
    }

    bool progressed = retire(sim);

    progressed |= ts_sim_poll_moves(sim);
    if (sim->is_engaged) {
        shortfall = ts_plan(planner);
        progressed |= tidy_up(sim);
    }
    progressed |= bring_in(sim, next_wanted);
    progressed |= bring_in(sim, next_revival);
    progressed |= bring_in(sim, next_load);
    if (sim->filled) {
        ts_sim_map_next(sim);
        progressed = true;
    }
    if (!sim->filled && sim->is_engaged) {
        progressed |= send_out(sim);
        progressed |= write_ahead(sim);
    }
    return rescue(sim, progressed, shortfall > planner->claimed) || progressed;
}

void ts_sim_step(struct ts_simulation *sim)
{
    uint64_t began = sim->now;
    size_t event = sim->next_event;
    enum ts_host_state host = sim->host;
    bool progressed = try_step(sim);

    ts_sim_run_program(sim);
    if (progressed || sim->now != began || sim->next_event != event || sim->host != host)
        return;

    uint64_t next = ts_sim_next_change(sim);

    if (next != UINT64_MAX)
        ts_sim_sleep(sim, ts_max(ts_less(next, sim->now), sim->is_engaged ? TS_COST_WAKE : 0));
    else if (host == TS_HOST_WAITS)
        sim->prediction->failure = "no tier has room for the memory that a launch needs";
}

static bool promote(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    bool has_frame;

    if (!piece->is_mapped || piece->unit->where != TS_IN_PLACE)
        return true;
    ts_ledger_hold(&sim->planner.ledger, piece->unit);
    sim->planner.claimed = piece->unit->bytes;
    while (!(has_frame = ts_sim_find_frame(sim, piece)) && !ts_sim_is_over(sim) &&
           (try_step(sim) || is_under_way(sim)))
        ts_sim_drain_moves(sim);
    sim->planner.claimed = 0;
    if (has_frame)
        ts_sim_bring(sim, piece);
    ts_ledger_release(&sim->planner.ledger, piece->unit);
    ts_sim_drain_moves(sim);
    return has_frame;
}

static void cool_down(struct ts_simulation *sim)
{
    struct ts_region *region;

    DL_FOREACH (sim->planner.ledger.regions, region) {
        ts_sim_piece_of(region->units)->block->uses /= 2;
        for (size_t i = 0; i < region->unit_count; i++)
            ts_sim_piece_of(&region->units[i])->uses /= 2;
    }
}

void ts_sim_rebalance(struct ts_simulation *sim)
{
    const struct ts_queues *queues = &sim->planner.ledger.queues;
    uint64_t began = sim->now, capacity = sim->planner.capacity;
    size_t count, demoted = 0;
    struct ts_heat *list = list_heat(sim, false, &count);
    struct ts_exchange plan = {0};

    if (count)
        plan =
            ts_heat_exchange(list, count, ts_less(capacity, queues->fixed_bytes), TS_MOST_PROMOTED);
    cool_down(sim);
    sim->is_gated = true;
    while (plan.promoted && sim->finished < sim->submitted && !ts_sim_is_over(sim))
        ts_sim_sleep(sim, ts_less(sim->device_ready, sim->now));
    for (size_t i = 0; i < plan.promoted && !ts_sim_is_over(sim); i++) {
        while (demoted < plan.demoted && queues->fixed_bytes + list[i].bytes > capacity)
            ts_sim_map_in_place(sim, list[count - ++demoted].owner);
        if (!promote(sim, list[i].owner))
            break;
    }
    ts_sim_drain_moves(sim);
    sim->is_gated = false;
    free(list);
    sim->rebalance_after = sim->now + ts_step_pause_after_round(sim->now - began);
}
