/* Holding back all work, for changes that no kernel may see. Both are for the device's driver, and
 * unlock. */
#ifndef TS_SHIM_GATE_H
#define TS_SHIM_GATE_H

#include "shim/device.h"

/* Holds new work and waits for the device to drain. Returns false if it makes no progress for
 * `patience` nanoseconds: a running kernel may be waiting for a launch that is held. Open the gate
 * again in either case. */
bool ts_gate_close(struct ts_device *device, uint64_t patience);
void ts_gate_open(struct ts_device *device);

#endif
