/* How much the mover takes on at a time. `tiershim replay` models it with the same figures. */
#ifndef TS_SHIM_STEP_LIMITS_H
#define TS_SHIM_STEP_LIMITS_H

#include "policy/queues.h"
#include "shim/thread.h"

/* Enough queued in each direction to keep the link busy while the driver is held up in a call. */
#define TS_LANE_DEPTH TS_MIB(256)
/* A copy engine stays with one stream for as long as that has work, and the program's own copies,
 * and the events behind them, would wait for all of ours. So a lane runs dry after this much. */
#define TS_LONGEST_BURST TS_MIB(768)
#define TS_BURST_BESIDE_COPIES TS_MIB(128)
/* Pooled frames of the wrong size are kept up to this much, as their size is likely to recur. */
#define TS_POOL_KEPT TS_MIB(128)
/* Starting more in one step would leave the first of them waiting to be mapped. */
#define TS_STARTS_PER_STEP 8

/* In one round of ranking the memory that is in place. */
#define TS_MOST_PROMOTED TS_GIB(2)

/* How much a lane may take before it has to run dry. */
static inline uint64_t ts_step_burst(bool program_copies)
{
    return program_copies ? TS_BURST_BESIDE_COPIES : TS_LONGEST_BURST;
}

/* A grant of access waits for the outbound lane: see shim/step.c. A program whose tensors keep
 * being born in dropped pieces would wait with it at every launch, and do the rest of its work
 * after the evictions instead of beside them. So then, if frames are to spare, they go one by one.
 */
static inline uint64_t ts_step_outbound_burst(bool program_copies, uint64_t since_late_birth_ns,
                                              uint64_t pool_bytes)
{
    bool goes_singly = since_late_birth_ns < TS_MS(10) && pool_bytes >= TS_LANE_DEPTH;

    return goes_singly ? 0 : ts_step_burst(program_copies);
}

/* For a lane with `bytes` in it, which has taken `burst` since it last ran dry. */
static inline bool ts_step_lane_has_room(uint64_t bytes, uint64_t burst, uint64_t longest_burst)
{
    return !bytes || (bytes < TS_LANE_DEPTH && burst < longest_burst);
}

/* Whether to make room for a frame by giving up pooled ones, rather than by dropping a piece. */
static inline bool ts_step_should_shed(uint64_t needed, uint64_t room, uint64_t pool_bytes,
                                       bool can_drop)
{
    return needed - pool_bytes <= room && (!can_drop || pool_bytes > TS_POOL_KEPT);
}

/* Rounds of ranking come at most ten times a second, and take at most a tenth of the time. */
static inline uint64_t ts_step_pause_after_round(uint64_t round_ns)
{
    return round_ns * 10 > TS_MS(100) ? round_ns * 10 : TS_MS(100);
}

#endif
