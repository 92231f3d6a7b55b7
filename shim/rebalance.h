/* Moves of pieces that have to be mapped whenever a kernel runs: those of safe mode, and those in
 * use. They happen with launches held and the device drained, and not at all if it does not drain
 * in time, since a running kernel may be waiting for a launch that is held. */
#ifndef TS_SHIM_REBALANCE_H
#define TS_SHIM_REBALANCE_H

#include "shim/device.h"

/* Now and then, trades much-used pieces in host memory for little-used ones in HBM. Call it not as
 * the driver. Unlocks if it is time. */
void ts_rebalance(struct ts_device *device);

/* As the driver, moves at least `bytes` of the least-used such pieces out of HBM, or as many as it
 * can. Returns false if the device did not drain in time. Unlocks. */
bool ts_demote(struct ts_device *device, uint64_t bytes);

#endif
