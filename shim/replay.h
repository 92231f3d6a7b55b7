/* Launching an executable graph. Call with the lock held. */
#ifndef TS_SHIM_REPLAY_H
#define TS_SHIM_REPLAY_H

#include "shim/device.h"

enum ts_replay_detail {
    TS_REPLAY_CHECKED, /* the addresses of its copies and memsets */
    TS_REPLAY_COPIES,  /* what the log counts */
    TS_REPLAY_ALL
};

/* Describes work->graph in the work's other fields, which are valid until the graph changes.
 * Returns false when out of memory. */
bool ts_replay_describe(struct ts_work *work, enum ts_replay_detail detail);

/* Call once the graph has been submitted. It took one tick, and so would keep all its memory for a
 * whole window more. This repeats its last launches as ticks, so that only theirs stays. */
void ts_replay_pass_time(const struct ts_graph *graph, struct ts_device *device);

#endif
