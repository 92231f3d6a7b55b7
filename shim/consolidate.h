/* The program's own physical memory is made of our pieces. Where the driver has to be given a
 * handle for it, as for an export, the data moves into one frame of the kind that was asked for. */
#ifndef TS_SHIM_CONSOLIDATE_H
#define TS_SHIM_CONSOLIDATE_H

#include "shim/device.h"
#include "shim/mapping.h"

/* Sets block->whole, after which the block never moves. On failure the data is where it was. The
 * caller has taken the block's handle, and is not the device's driver. Unlocks. */
enum ts_status ts_consolidate(struct ts_block *block, const struct ts_recipe *recipe);

#endif
