/* Waiting for a whole context without waiting for the mover's backlog. */
#ifndef TS_SHIM_IDLE_H
#define TS_SHIM_IDLE_H

#include "shim/device.h"

/* Waits for all of the program's work in a context of the device. Not for its driver. Unlocks. */
enum ts_status ts_wait_for_context(struct ts_device *device, void *context);

#endif
