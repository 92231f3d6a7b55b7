/* Which devices can reach a device's pieces. The driver's peer access does not cover our mappings.
 *
 * A copy between two devices needs no peer access, but one end of it may be a piece in place, and
 * host memory is reached by whichever device runs the copy. So a device whose work has named
 * another's memory is its visitor, and can reach those pieces. */
#ifndef TS_SHIM_ACCESS_H
#define TS_SHIM_ACCESS_H

#include "shim/frames.h"

/* One bit for each device that a piece's mapping must be granted to. */
static inline uint64_t ts_access_to(const struct ts_piece *piece)
{
    const struct ts_device *device = piece->block->device;

    return device->accessors | piece->block->readers |
           (piece->frame->tier == TS_TIER_HOST ? device->visitors : 0);
}

/* As the driver, lets `devices` reach a block's mapped pieces too. Unlocks. */
enum ts_status ts_access_widen(struct ts_block *block, uint64_t devices, bool in_place_only);

/* Not for the device's driver. Unlocks. */
void ts_access_add_visitor(struct ts_device *device, int visitor);

#endif
