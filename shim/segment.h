/* Segments: blocks that one of our own pools carves into the program's allocations. They are not
 * logged, as those allocations are. Call with the lock held, and not as a device's driver. */
#ifndef TS_SHIM_SEGMENT_H
#define TS_SHIM_SEGMENT_H

#include "policy/rules.h"
#include "shim/device.h"

/* Makes a mapped block where `placement` says, with the route TS_ROUTE_STREAM_ORDERED. It outlives
 * its context. One that `is_small` is for allocations up to manage_above, and is never paged.
 * Returns TS_PASS if such memory is the vendor's to allocate. Unlocks. */
enum ts_status ts_segment_create(const struct ts_origin *origin,
                                 const struct ts_placement *placement, bool is_small,
                                 uint64_t bytes, struct ts_block **segment);
/* The device must have finished with it. Unlocks. */
void ts_segment_destroy(struct ts_block *segment);

/* An allocation in it was made (bytes > 0) or freed, in the order of the program's calls. */
void ts_segment_note(struct ts_block *segment, uint64_t address, int64_t bytes);

/* Marks the present end of every stream of the origin's context, as fence_record_all does. Returns
 * TS_PENDING while a capture is open. Unlocks. */
enum ts_status ts_segment_fence(const struct ts_origin *origin, struct ts_fence **fence);

#endif
