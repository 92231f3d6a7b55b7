/* What the pager tells the user. Each is said once. */
#ifndef TS_SHIM_NOTICE_H
#define TS_SHIM_NOTICE_H

#include "shim/device.h"

/* The device's memory has begun to spill. */
void ts_notice_spilling(struct ts_device *device);

/* The device touched an unmapped address. Silent unless that could be our doing. */
void ts_notice_fault(const struct ts_device *device);

#endif
