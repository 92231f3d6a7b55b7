/* What the mover does next. These are for the device's driver, and unlock. */
#ifndef TS_SHIM_STEP_H
#define TS_SHIM_STEP_H

#include "shim/device.h"

/* Does a little of whatever can be done now. Returns whether anything came of it. */
bool ts_step(struct ts_device *device);

/* An HBM frame for a unit, if one can be had without waiting. */
struct ts_frame *ts_step_find_frame(struct ts_device *device, const struct ts_unit *unit);

#endif
