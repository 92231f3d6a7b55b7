/* The `stress` setting: whatever could fault in a job that is short of memory faults at once. */
#ifndef TS_SHIM_STRESS_H
#define TS_SHIM_STRESS_H

#include "shim/device.h"

/* Waits for the device, and unmaps all that the ledger allows. Not for the driver. Unlocks. */
void ts_stress(struct ts_device *device);

#endif
