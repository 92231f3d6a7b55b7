/* Drives the planner with a program's events, on a device where all work and every move finish at
 * once. What it counts is therefore the plan's traffic, free of any timing. */
#ifndef TS_TESTS_SUPPORT_REPLAY_H
#define TS_TESTS_SUPPORT_REPLAY_H

#include "cli/model/spans.h"
#include "policy/planner.h"

struct replay_figures {
    uint64_t evicted, loaded;
    uint64_t loaded_late; /* not until a launch was waiting for it */
    uint64_t in_place, dropped, revived_ahead;
    uint64_t peak_live, peak_stored;
};

struct replay {
    struct ts_planner planner;
    struct ts_spans places; /* of the allocations */
    uint64_t hbm, live, stored;
    struct replay_figures figures; /* since they were last taken */
};

struct replay *replay_new(uint64_t capacity);
void replay_free(struct replay *replay);

/* The first only enters it in the ledger, and the second also finds it room. */
struct ts_region *replay_add_region(struct replay *replay, uint64_t address, uint64_t bytes);
void replay_allocate(struct replay *replay, uint64_t address, uint64_t bytes);
/* A birth (bytes > 0) or a death. Addresses outside every allocation are ignored, here and below.
 */
void replay_tensor(struct replay *replay, uint64_t address, int64_t bytes);
void replay_name(struct replay *replay, uint64_t address);
/* Launches with what has been named since the last launch. */
void replay_launch(struct replay *replay);

/* For made-up jobs, in which each tensor fills one unit of its own. */
#define REPLAY_SLOT(i) (TS_GIB(1) + (uint64_t)(i)*TS_UNIT_BYTES)
/* One launch for each of these slots in turn. */
void replay_sweep(struct replay *replay, unsigned first, unsigned count);

struct replay_figures replay_take_figures(struct replay *replay);

#endif
