/* The host limit, shared by all devices. Call with the lock held.
 *
 * A dropped or evicted piece must come back with no call that the program could see fail. So each
 * device has a claim on enough host memory for all its blocks, dead ones too, whether or not that
 * is pinned yet, and nothing is allowed that would cut into another claim. */
#ifndef TS_SHIM_BUDGET_H
#define TS_SHIM_BUDGET_H

#include "shim/device.h"

uint64_t ts_budget_limit(void);

/* Whether all blocks still fit the tiers, with room to swap, if `device` had `bytes` more of them.
 * Unlocks if they would not all fit HBM. */
bool ts_budget_admits(struct ts_device *device, uint64_t bytes);

/* Counts memory that is about to be pinned: for spilling from `device`, or for a placed block if
 * that is NULL. */
bool ts_budget_take(struct ts_device *device, uint64_t bytes);
void ts_budget_return(struct ts_device *device, uint64_t bytes);

#endif
