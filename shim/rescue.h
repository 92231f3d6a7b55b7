/* What happens to wanted pieces when HBM is not coming: they are mapped in place, and failing that
 * those who wait for them are told that memory is full. */
#ifndef TS_SHIM_RESCUE_H
#define TS_SHIM_RESCUE_H

#include "shim/device.h"

/* For the device's driver, after each step. `is_short` says that the wanted pieces cannot all fit
 * HBM. Returns whether it started a move. Unlocks. */
bool ts_rescue(struct ts_device *device, bool progressed, bool is_short);

#endif
