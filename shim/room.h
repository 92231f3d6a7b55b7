/* Giving HBM back, for allocations that the vendor makes itself. */
#ifndef TS_SHIM_ROOM_H
#define TS_SHIM_ROOM_H

#include "shim/device.h"

/* Makes room within the limit for a plain allocation, and on the device too if `for_certain`.
 * Otherwise a full device shows when the vendor's call fails. The room stays clear until the hook
 * ends. Returns TS_FULL if the tiers have none, and TS_PENDING if what is in HBM cannot be moved
 * now. Unlocks. */
enum ts_status ts_room_for_vendor(struct ts_device *device, uint64_t bytes, bool for_certain);

/* Keeps the room of an allocation that the vendor has yet to free clear, until the hook ends. */
void ts_room_hold_until_freed(struct ts_device *device, uint64_t bytes);

/* Ends what was kept clear for this thread's hook, if anything. Call without the lock. */
void ts_room_end_promise(void);
/* The same, with it. */
void ts_room_end_promise_locked(void);

#endif
