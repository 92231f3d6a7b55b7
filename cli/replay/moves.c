/* Frames, stores and the moves of one piece. */
#include "cli/replay/costs.h"
#include "cli/replay/simulation.h"
#include "shim/step_limits.h"

#include <string.h>
#include <utlist.h>

static struct ts_span span_of(const struct ts_sim_piece *piece)
{
    return (struct ts_span){piece->unit->address, piece->unit->bytes};
}

static void place(struct ts_simulation *sim, struct ts_sim_piece *piece, enum ts_where where,
                  bool moving)
{
    piece->is_mapped = !moving && (where == TS_IN_HBM || where == TS_IN_PLACE);
    ts_ledger_place(&sim->planner.ledger, piece->unit, where, moving);
}

/* ---- Tiers ---- */

void ts_sim_hold(struct ts_simulation *sim, enum ts_tier tier, uint64_t bytes, int sign)
{
    uint64_t *peak = &sim->prediction->peak[tier];

    sim->held[tier] += (uint64_t)sign * bytes;
    *peak = ts_max(*peak, sim->held[tier]);
    sim->prediction->slow_peak =
        ts_max(sim->prediction->slow_peak,
               sim->held[TS_TIER_HOST] + sim->held[TS_TIER_CXL] + sim->held[TS_TIER_GDR_HOST]);
    TS_SIM_RECORD(sim, TS_RECORD_HELD, .tier = tier, .change = sign * (int64_t)bytes);
}

uint64_t ts_sim_room(const struct ts_simulation *sim, enum ts_tier tier)
{
    if (tier == TS_TIER_CXL)
        return ts_less(sim->scenario->cxl_limit, sim->held[tier]);
    return ts_less(sim->scenario->host_limit,
                   sim->held[TS_TIER_HOST] + sim->held[TS_TIER_GDR_HOST]);
}

static void enter_slow_tier(struct ts_simulation *sim, struct ts_sim_piece *piece,
                            enum ts_tier tier)
{
    if (!sim->has_spilled)
        TS_SIM_RECORD(sim, TS_RECORD_ROOM, .span = {0, sim->scenario->hbm_limit});
    sim->has_spilled = true;
    piece->slow = tier;
    piece->term = ts_tiering_term(&sim->planner.ledger.queues, piece->unit);
    ts_tiering_note(&sim->tiering, tier, piece->term, (int64_t)piece->unit->bytes);
    ts_sim_hold(sim, tier, piece->unit->bytes, 1);
}

static void leave_slow_tier(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    if (piece->slow == TS_TIER_HBM)
        return;
    ts_tiering_note(&sim->tiering, piece->slow, piece->term, -(int64_t)piece->unit->bytes);
    ts_sim_hold(sim, piece->slow, piece->unit->bytes, -1);
    piece->slow = TS_TIER_HBM;
}

static enum ts_tier first_with_room(const struct ts_simulation *sim,
                                    const struct ts_sim_piece *piece, unsigned first)
{
    const struct ts_tier_list *list = &piece->block->spill;

    for (unsigned i = first; i < list->count; i++)
        if (piece->unit->bytes <= ts_sim_room(sim, list->tier[i]))
            return list->tier[i];
    return TS_TIER_HBM;
}

/* hbm if none has room. */
static enum ts_tier choose_store(struct ts_simulation *sim, const struct ts_sim_piece *piece)
{
    const struct ts_queues *queues = &sim->planner.ledger.queues;
    enum ts_tier first = piece->block->spill.tier[0], later = first_with_room(sim, piece, 1);

    if (later != TS_TIER_HBM &&
        !ts_tiering_admits(&sim->tiering, queues, first, sim->held[first] + ts_sim_room(sim, first),
                           ts_tiering_term(queues, piece->unit), piece->unit->bytes))
        return later;
    return first_with_room(sim, piece, 0);
}

/* ---- Kept copies ---- */

static void keep_copy(struct ts_simulation *sim, struct ts_sim_piece *piece, bool is_ahead)
{
    piece->is_ahead = is_ahead;
    piece->kept = piece->slow;
    piece->has_newborn = false;
    sim->copy_bytes[piece->kept] += piece->unit->bytes;
    DL_APPEND2(sim->copies[piece->kept], piece, older, newer);
}

/* Having none is fine. */
static void end_copy(struct ts_simulation *sim, struct ts_sim_piece *piece, enum ts_trial trial)
{
    if (!piece->kept)
        return;
    if (!piece->is_ahead)
        ts_keeping_note(&sim->keeping, &piece->record, trial);
    sim->copy_bytes[piece->kept] -= piece->unit->bytes;
    DL_DELETE2(sim->copies[piece->kept], piece, older, newer);
    piece->kept = TS_TIER_CPU;
}

/* Returns false if it pinned a slab, and so has to be asked again. */
static bool make_room_in(struct ts_simulation *sim, enum ts_tier tier, uint64_t bytes)
{
    uint64_t slab = ts_sim_slab_bytes(sim), needed = sim->held[tier] + bytes;
    uint64_t pinned =
        sim->pinned[TS_TIER_HOST] + sim->pinned[TS_TIER_CXL] + sim->pinned[TS_TIER_GDR_HOST];
    bool may_grow = ts_keeping_may_pin(&sim->keeping, pinned + slab) &&
                    sim->pinned[tier] + 2 * slab <= sim->held[tier] + ts_sim_room(sim, tier);

    if (needed + (may_grow ? sim->copy_bytes[tier] : 0) > sim->pinned[tier]) {
        sim->pinned[tier] = ts_max(sim->pinned[tier], sim->held[tier]) + slab;
        ts_sim_call(sim, (slab >> 20) * TS_COST_PIN);
        return false;
    }
    while (needed + sim->copy_bytes[tier] > sim->pinned[tier])
        end_copy(sim, sim->copies[tier], TS_TRIAL_UNDECIDED);
    return true;
}

/* ---- Frames ---- */

static void pay_for_mapping(struct ts_simulation *sim)
{
    ts_sim_call(sim, TS_COST_MAP + ts_min(TS_COST_BUSY_GRANT, ts_sim_lane_ns(sim, TS_OUTWARD)));
}

static void make_alias(struct ts_simulation *sim, struct ts_sim_frame *frame)
{
    if (!frame->has_alias)
        pay_for_mapping(sim);
    frame->has_alias = true;
}

static void put_frame(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    if (piece->frame.bytes)
        sim->out_of_memory |= !TS_ARRAY_PUSH(sim->pool, piece->frame);
    sim->pool_bytes += piece->frame.bytes;
    piece->frame = (struct ts_sim_frame){0};
}

static struct ts_sim_frame unpool(struct ts_simulation *sim, size_t index)
{
    struct ts_sim_frame frame = sim->pool.at[index];

    memmove(&sim->pool.at[index], &sim->pool.at[index + 1],
            (--sim->pool.count - index) * sizeof frame);
    sim->pool_bytes -= frame.bytes;
    return frame;
}

static void destroy_frame(struct ts_simulation *sim, struct ts_sim_frame frame)
{
    sim->frame_bytes -= frame.bytes;
    ts_sim_hold(sim, TS_TIER_HBM, frame.bytes, -1);
}

bool ts_sim_shed_frame(struct ts_simulation *sim)
{
    if (!sim->pool.count)
        return false;

    struct ts_sim_frame frame = unpool(sim, 0);

    ts_sim_call(sim, TS_COST_CREATE + (frame.has_alias ? TS_COST_UNMAP : 0));
    destroy_frame(sim, frame);
    return true;
}

static bool reuse_frame(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    for (size_t i = 0; i < sim->pool.count && !piece->frame.bytes; i++)
        if (sim->pool.at[i].bytes == piece->unit->bytes)
            piece->frame = unpool(sim, i);
    return piece->frame.bytes;
}

bool ts_sim_find_frame(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    uint64_t bytes = piece->unit->bytes, room = sim->planner.capacity;

    while (!reuse_frame(sim, piece) && !sim->out_of_memory) {
        struct ts_unit *dead = ts_plan_next_drop(&sim->planner, piece->unit);

        if (sim->frame_bytes + bytes <= room) {
            sim->frame_bytes += piece->frame.bytes = bytes;
            ts_sim_hold(sim, TS_TIER_HBM, bytes, 1);
            ts_sim_call(sim, TS_COST_CREATE);
        } else if (ts_step_should_shed(sim->frame_bytes + bytes, room, sim->pool_bytes, dead)) {
            ts_sim_shed_frame(sim);
        } else if (dead) {
            ts_sim_drop(sim, ts_sim_piece_of(dead));
        } else {
            break;
        }
    }
    return piece->frame.bytes;
}

/* ---- Moves ---- */

static void fill(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    if (piece->unit->holds)
        DL_PREPEND(sim->filled, piece);
    else
        DL_APPEND(sim->filled, piece);
}

static void start_copy(struct ts_simulation *sim, struct ts_sim_piece *piece, enum ts_direction way)
{
    struct ts_sim_lane *lane = &sim->lanes[way];

    ts_sim_call(sim, TS_COST_COPY);
    piece->left = (double)piece->unit->bytes;
    lane->burst = (lane->pieces ? lane->burst : 0) + piece->unit->bytes;
    lane->bytes += piece->unit->bytes;
    DL_APPEND(lane->pieces, piece);
    lane->copying = lane->copying ?: piece;
}

void ts_sim_bring(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    enum ts_where from = piece->unit->where;

    place(sim, piece, TS_IN_HBM, true);
    if (from == TS_NOWHERE) {
        if (piece->unit->holds)
            sim->last_late_birth = sim->now;
        fill(sim, piece);
        return;
    }
    if (from == TS_STORED)
        piece->origin = piece->slow;
    sim->in_place_bytes -= from == TS_IN_PLACE ? piece->unit->bytes : 0;
    sim->totals.of[TS_LOADED_LATE] += piece->unit->holds ? piece->unit->bytes : 0;
    make_alias(sim, &piece->frame);
    start_copy(sim, piece, TS_INWARD);
}

static void unmap(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    make_alias(sim, &piece->frame);
    ts_sim_call(sim, TS_COST_UNMAP);
}

bool ts_sim_evict(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    bool had_copy = piece->kept;
    bool is_unchanged =
        had_copy && !piece->has_newborn &&
        (piece->is_ahead ? ts_job_reads_last : ts_job_only_reads)(sim->job, piece->block->recorded);
    enum ts_tier tier = had_copy && piece->unit->bytes <= ts_sim_room(sim, piece->kept)
                            ? piece->kept
                            : choose_store(sim, piece);

    if (tier == TS_TIER_HBM) {
        sim->prediction->failure = "the slow tiers have no room for an eviction";
        return false;
    }
    ts_keeping_see_demand(&sim->keeping, sim->planner.ledger.queues.history.live_bytes,
                          sim->planner.capacity);
    if (tier != piece->kept && !make_room_in(sim, tier, piece->unit->bytes))
        return false;
    is_unchanged &= tier == piece->kept;

    enum ts_trial trial = is_unchanged ? TS_TRIAL_HIT
                          : had_copy   ? TS_TRIAL_CHANGED
                                       : TS_TRIAL_UNDECIDED;

    end_copy(sim, piece, trial);
    ts_ahead_note_eviction(&sim->planner.ledger.queues, piece->unit, trial);
    /* A job in which nothing was found unchanged may be from a run that never looked. */
    piece->has_digest = (is_unchanged && !piece->is_ahead) ||
                        (sim->scenario->skips_unchanged && sim->job->evicted.unchanged &&
                         ts_keeping_tries(&sim->keeping, &piece->record));
    enter_slow_tier(sim, piece, tier);
    place(sim, piece, TS_STORED, true);
    unmap(sim, piece);
    if (had_copy || piece->has_digest)
        ts_sim_call(sim, TS_COST_CHECK);
    if (!is_unchanged) {
        start_copy(sim, piece, TS_OUTWARD);
        return true;
    }
    sim->totals.of[TS_UNCHANGED] += piece->unit->bytes;
    TS_SIM_RECORD(sim, TS_RECORD_UNCHANGED, .span = span_of(piece), .tier = tier);
    put_frame(sim, piece);
    place(sim, piece, TS_STORED, false);
    return true;
}

bool ts_sim_write_ahead(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    enum ts_tier tier = piece->origin;
    uint64_t bytes = piece->unit->bytes;
    bool can_write = sim->scenario->skips_unchanged && sim->job->evicted.spared && !piece->kept &&
                     tier && bytes <= ts_sim_room(sim, tier) &&
                     sim->held[tier] + sim->copy_bytes[tier] + bytes <= sim->pinned[tier];

    ts_ahead_answer(&sim->planner.ledger.queues, piece->unit, can_write);
    if (!can_write)
        return false;
    enter_slow_tier(sim, piece, tier);
    place(sim, piece, TS_IN_HBM, true);
    unmap(sim, piece);
    ts_sim_call(sim, TS_COST_CHECK);
    start_copy(sim, piece, TS_OUTWARD);
    return true;
}

/* From a store it goes to the new frame without crossing the link. */
void ts_sim_map_in_place(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    enum ts_tier from = piece->slow;

    end_copy(sim, piece, TS_TRIAL_UNDECIDED);
    piece->has_digest = false;
    leave_slow_tier(sim, piece);
    if (piece->unit->bytes > ts_sim_room(sim, TS_TIER_HOST)) {
        sim->prediction->failure = "host has no room for memory that must be used in place";
        return;
    }
    enter_slow_tier(sim, piece, TS_TIER_HOST);
    if (from != TS_TIER_HBM && from != TS_TIER_HOST)
        TS_SIM_RECORD(sim, TS_RECORD_MOVE, .span = span_of(piece), .from = from,
                      .to = TS_TIER_HOST);
    sim->in_place_bytes += piece->unit->bytes;
    place(sim, piece, TS_IN_PLACE, true);
    ts_sim_call(sim, (piece->unit->bytes >> 20) * TS_COST_HOST_FRAME);
    if (!piece->frame.bytes) {
        fill(sim, piece);
        return;
    }
    unmap(sim, piece);
    start_copy(sim, piece, TS_OUTWARD);
}

void ts_sim_drop(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    bool was_mapped = piece->is_mapped;

    sim->in_place_bytes -= piece->unit->where == TS_IN_PLACE ? piece->unit->bytes : 0;
    sim->totals.of[TS_DROPPED] += piece->unit->bytes;
    place(sim, piece, TS_NOWHERE, false);
    end_copy(sim, piece, TS_TRIAL_UNDECIDED);
    leave_slow_tier(sim, piece);
    TS_SIM_RECORD(sim, TS_RECORD_DROP, .span = span_of(piece));
    if (was_mapped)
        ts_sim_call(sim, TS_COST_UNMAP);
    put_frame(sim, piece);
}

void ts_sim_release(struct ts_simulation *sim, struct ts_sim_piece *piece)
{
    sim->in_place_bytes -= piece->unit->where == TS_IN_PLACE ? piece->unit->bytes : 0;
    end_copy(sim, piece, TS_TRIAL_UNDECIDED);
    leave_slow_tier(sim, piece);
    destroy_frame(sim, piece->frame);
}

static void arrive(struct ts_simulation *sim, struct ts_sim_piece *piece, enum ts_direction way)
{
    bool is_load = way == TS_INWARD, stays = !is_load && piece->unit->where == TS_IN_HBM;

    sim->totals.of[is_load ? TS_LOADED : TS_EVICTED] += piece->unit->bytes;
    TS_SIM_RECORD(sim, TS_RECORD_MOVE, .span = span_of(piece),
                  .from = is_load ? piece->slow : TS_TIER_HBM,
                  .to = is_load ? TS_TIER_HBM : piece->slow);
    if (stays)
        TS_SIM_RECORD(sim, TS_RECORD_STAYED, .span = span_of(piece), .tier = piece->slow);
    if (stays || (is_load && piece->has_digest))
        keep_copy(sim, piece, stays);
    if (is_load || stays)
        leave_slow_tier(sim, piece);
    else
        put_frame(sim, piece);
    if (piece->unit->where == TS_STORED)
        place(sim, piece, TS_STORED, false);
    else
        fill(sim, piece);
}

bool ts_sim_poll_moves(struct ts_simulation *sim)
{
    bool any = false;

    for (unsigned way = TS_DIRECTIONS; way-- > 0;) {
        struct ts_sim_lane *lane = &sim->lanes[way];

        for (struct ts_sim_piece *piece; (piece = lane->pieces) && piece != lane->copying;
             any = true) {
            DL_DELETE(lane->pieces, piece);
            lane->bytes -= piece->unit->bytes;
            arrive(sim, piece, way);
        }
    }
    return any;
}

void ts_sim_map_next(struct ts_simulation *sim)
{
    struct ts_sim_piece *piece = sim->filled;

    pay_for_mapping(sim);
    DL_DELETE(sim->filled, piece);
    if (piece->unit->where == TS_IN_PLACE)
        TS_SIM_RECORD(sim, TS_RECORD_IN_PLACE, .span = span_of(piece));
    place(sim, piece, piece->unit->where, false);
}

void ts_sim_drain_moves(struct ts_simulation *sim)
{
    while ((sim->lanes[TS_INWARD].pieces || sim->lanes[TS_OUTWARD].pieces) && !ts_sim_is_over(sim))
        if (!ts_sim_poll_moves(sim))
            ts_sim_sleep(sim,
                         ts_max(ts_sim_lane_ns(sim, TS_INWARD), ts_sim_lane_ns(sim, TS_OUTWARD)));
    while (sim->filled)
        ts_sim_map_next(sim);
}
