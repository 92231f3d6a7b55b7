/* Launching an executable graph. Call with the lock held. */
#ifndef TS_SHIM_REPLAY_H
#define TS_SHIM_REPLAY_H

#include "shim/device.h"

/* Describes work->graph in the work's other fields: all of it, or only its copies' and memsets'
 * addresses. They are valid until the graph changes. Returns false when out of memory. */
bool ts_replay_describe(struct ts_work *work, bool only_checks);

/* Call once the graph has been submitted. It took one tick, and so would keep all its memory for a
 * whole window more. This repeats its last launches as ticks, so that only theirs stays. */
void ts_replay_pass_time(const struct ts_graph *graph, struct ts_device *device);

#endif
