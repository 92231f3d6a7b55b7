/* The mover carries out the plan, one short step at a time.
 *
 * Frames, mappings, the store and the lanes of a device are changed only by its *driver*: the one
 * thread that has taken the device over. The driver lets go of the lock for every call to the
 * vendor, and meanwhile hooks can change the ledger, but never a piece's state. Once HBM has run
 * short, the driver is usually a thread of ours. Before that, and after exit has begun, whoever
 * waits for memory takes the steps itself. */
#ifndef TS_SHIM_MOVER_H
#define TS_SHIM_MOVER_H

#include "shim/device.h"

/* With no progress for this long, a kernel may be waiting for the very launch that waits for us. */
#define TS_STALL TS_MS(2000)
/* The same, where giving up would make a job that fits spill, or an allocation fail. */
#define TS_LONG_STALL TS_MS(20000)

/* Makes the caller the driver, with the device's context current. Both unlock. */
void ts_mover_take_over(struct ts_device *device);
void ts_mover_hand_back(struct ts_device *device);

/* Takes over too, and gives the mover `context` if it has none. Returns false, and is not the
 * driver, if that is NULL as well. */
bool ts_mover_take_over_in(struct ts_device *device, void *context);

/* Waits, not as the driver, until done(argument) holds. Returns TS_FULL if wanted pieces found no
 * room in any tier, and TS_FAILED if the device is lost. Unlocks. */
enum ts_status ts_mover_await(struct ts_device *device, bool (*done)(void *), void *argument);

/* As the driver, takes steps until done(argument) holds. Returns false if nothing more can happen,
 * or once the device has made no progress for `patience` nanoseconds. Unlocks. */
bool ts_mover_drive(struct ts_device *device, bool (*done)(void *), void *argument,
                    uint64_t patience);

/* Starts fencing and planning, if it has not yet. Returns false when out of memory. */
bool ts_mover_engage(struct ts_device *device);

/* There may be something new to do. */
static inline void ts_mover_wake(struct ts_device *device)
{
    if (device->asleep) {
        device->asleep = false;
        pthread_cond_signal(&device->wake);
    }
}

/* Ends every mover thread. Call without the lock. */
void ts_movers_stop(void);

#endif
