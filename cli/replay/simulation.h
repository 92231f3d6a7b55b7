/* The state of one prediction, shared by its three parts.
 *
 * As in the shim, the mover is a thread of its own: whenever it spends time in a call or sleeps,
 * the program, the device and the link go on, and the program may change the ledger. */
#ifndef TS_CLI_REPLAY_SIMULATION_H
#define TS_CLI_REPLAY_SIMULATION_H

#include "cli/replay/predict.h"
#include "policy/planner.h"
#include "policy/tiering.h"
#include "shim/process.h"
#include "shim/store.h"

struct ts_sim_frame {
    uint64_t bytes; /* 0 for no frame */
    bool has_alias;
};

struct ts_sim_piece {
    struct ts_unit *unit;
    struct ts_sim_block *block;
    bool is_mapped;
    struct ts_sim_frame frame; /* of HBM */
    enum ts_tier slow;         /* where it has room; hbm for nowhere */
    unsigned term;
    uint64_t uses;
    bool has_digest;     /* so its copy is kept at the next load */
    enum ts_tier kept;   /* where that is; cpu for nowhere */
    bool is_ahead;       /* it was written there ahead instead */
    bool has_newborn;    /* since either */
    enum ts_tier origin; /* of its last load; cpu for none */
    struct ts_keeping_record record;
    struct ts_sim_piece *older, *newer; /* among those with a copy in that tier */
    double left;                        /* of its copy, in bytes */
    struct ts_sim_piece *prev, *next;   /* in a lane, or among the filled */
};

struct ts_sim_block {
    const struct ts_job_block *recorded;
    uint64_t bytes;
    enum ts_tier placed; /* without a region: its tier for life */
    struct ts_region *region;
    struct ts_tier_list spill;
    bool has_tensors, is_borrowed;
    uint64_t uses;
    struct ts_sim_piece pieces[];
};

struct ts_sim_lane {
    struct ts_sim_piece *pieces;
    struct ts_sim_piece *copying; /* the first whose copy has not ended */
    uint64_t bytes, burst;
};

struct ts_simulation {
    const struct ts_job *job;
    const struct ts_scenario *scenario;
    struct ts_prediction *prediction;
    struct ts_laws *laws;
    bool out_of_memory;

    uint64_t now;
    struct ts_figures totals;
    struct ts_figures *at_marks;
    size_t marks_passed;
    uint64_t slice_ns; /* 0 unless slices are wanted */
    unsigned slices_begun;

    /* The program. */
    struct ts_sim_block **blocks;
    size_t next_event;
    enum ts_host_state {
        TS_HOST_WORKS,      /* until host_ready */
        TS_HOST_SYNCS,      /* until `awaited` launches have finished */
        TS_HOST_TAKES_OVER, /* until the mover is between two steps */
        TS_HOST_WAITS,      /* for `wanted` to be mapped, and HBM to be within the limit */
        TS_HOST_WAKES,      /* until host_ready, to go on with the same event */
        TS_HOST_ENDED
    } host;
    uint64_t host_ready;
    uint32_t awaited;
    TS_ARRAY(struct ts_sim_piece *) wanted;
    size_t wanted_mapped;
    bool waits_for_load;
    uint64_t vendor_bytes, placed_bytes[TS_BANK_COUNT];
    unsigned stores; /* that any block may spill to, one bit each */

    /* The device, which runs one launch after the other. */
    uint32_t submitted, finished;
    uint64_t device_ready;
    uint64_t *in_place_ns; /* what each launch takes longer */

    /* The mover. */
    struct ts_planner planner;
    struct ts_tiering tiering;
    bool is_engaged, is_in_call, has_spilled;
    bool is_gated; /* in a round of ranking */
    uint32_t retired;
    unsigned copying_launches;
    uint64_t frame_bytes, pool_bytes, in_place_bytes;
    TS_ARRAY(struct ts_sim_frame) pool;
    struct ts_sim_lane lanes[TS_DIRECTIONS];
    struct ts_sim_piece *filled;
    uint64_t held[TS_TIER_COUNT], pinned[TS_TIER_COUNT];
    struct ts_keeping keeping;
    struct ts_sim_piece *copies[TS_TIER_COUNT];
    uint64_t copy_bytes[TS_TIER_COUNT];
    uint64_t rebalance_after, last_late_birth;
};

static inline struct ts_sim_piece *ts_sim_piece_of(const struct ts_unit *unit)
{
    return unit->owner;
}

/* As shim/device.c chooses it. */
static inline uint64_t ts_sim_slab_bytes(const struct ts_simulation *sim)
{
    uint64_t card = ts_max(sim->job->total_bytes, sim->scenario->hbm_limit);
    uint64_t most = ts_min(card, ts_max(sim->scenario->host_limit, sim->scenario->cxl_limit));

    return ts_min(TS_MIB(256), ts_max(most / 16 / TS_UNIT_BYTES, 1) * TS_UNIT_BYTES);
}

static inline bool ts_sim_is_over(const struct ts_simulation *sim)
{
    return sim->out_of_memory || sim->prediction->failure;
}

/* The laws are checked on the records that the shim would have written. */
#define TS_SIM_RECORD(sim, record_type, ...) \
    ts_laws_see((sim)->laws, &(struct ts_trace_record){(record_type), (sim)->now, __VA_ARGS__})

/* ---- clock.c ---- */

/* When the program, the device or a copy next gets anywhere; UINT64_MAX if none will. */
uint64_t ts_sim_next_change(const struct ts_simulation *sim);
/* Lets those run for that long. */
void ts_sim_sleep(struct ts_simulation *sim, uint64_t ns);
/* The same while the mover is in a call of the driver's. */
void ts_sim_call(struct ts_simulation *sim, uint64_t ns);
/* How long a lane would take to run dry at its present rate. */
uint64_t ts_sim_lane_ns(const struct ts_simulation *sim, enum ts_direction way);
void ts_sim_submit(struct ts_simulation *sim, uint64_t bytes_in_place);

/* ---- program.c ---- */

void ts_sim_start_program(struct ts_simulation *sim);
/* Goes on with the program for as long as that takes no time. */
void ts_sim_run_program(struct ts_simulation *sim);
/* Does what TS_HOST_TAKES_OVER is waiting to do. */
void ts_sim_take_over(struct ts_simulation *sim);

/* ---- moves.c: as shim/move.h and shim/frames.h ---- */

void ts_sim_hold(struct ts_simulation *sim, enum ts_tier tier, uint64_t bytes, int sign);
/* How much more a slow tier may hold. */
uint64_t ts_sim_room(const struct ts_simulation *sim, enum ts_tier tier);

/* Gives the piece a frame of HBM, if there is one or room for it. */
bool ts_sim_find_frame(struct ts_simulation *sim, struct ts_sim_piece *piece);
bool ts_sim_shed_frame(struct ts_simulation *sim);

/* Into the frame that it was given. */
void ts_sim_bring(struct ts_simulation *sim, struct ts_sim_piece *piece);
/* Returns false if it has to be asked again, or no tier has room. */
bool ts_sim_evict(struct ts_simulation *sim, struct ts_sim_piece *piece);
/* Answers ts_ahead_next. Returns whether it started. */
bool ts_sim_write_ahead(struct ts_simulation *sim, struct ts_sim_piece *piece);
void ts_sim_map_in_place(struct ts_simulation *sim, struct ts_sim_piece *piece);
void ts_sim_drop(struct ts_simulation *sim, struct ts_sim_piece *piece);

/* Returns whether any copy had ended. */
bool ts_sim_poll_moves(struct ts_simulation *sim);
void ts_sim_map_next(struct ts_simulation *sim);
/* Waits for all copies, and maps what they filled. */
void ts_sim_drain_moves(struct ts_simulation *sim);
/* Gives up the memory of a piece that is not moving, and whose block is being freed. */
void ts_sim_release(struct ts_simulation *sim, struct ts_sim_piece *piece);

/* ---- mover.c: as shim/step.c and shim/rebalance.c ---- */

/* One step, or else a sleep until there may be something to do. */
void ts_sim_step(struct ts_simulation *sim);
void ts_sim_rebalance(struct ts_simulation *sim);

#endif
