/* Living beside a stream capture.
 *
 * A fence or a wait on a whole context would spoil it. So all earlier work is fenced before the
 * first capture opens, and until the last one ends each submission gets a fence of its own.
 * Call with the lock held. shim/graph.h has what hooks call. */
#ifndef TS_SHIM_CAPTURE_H
#define TS_SHIM_CAPTURE_H

#include "shim/anchors.h"
#include "shim/device.h"

/* Captures that overlap share one, since a birth does not say which stream it is for. */
struct ts_capture {
    uint64_t serial;
    unsigned references;
    ts_anchors blocks;
    bool is_incomplete; /* memory ran out, so it stands for every block */
    struct ts_capture *prev, *next;
};

/* All that are referenced, oldest first. */
extern struct ts_capture *ts_captures;

/* The block was named by captured work, or saw a birth or death, while a capture is open. */
void ts_capture_note(struct ts_block *block);

/* Mapped pieces cannot move while a capture is open, so a call that lacks room waits here for those
 * of other threads to end. Returns whether it is worth trying again. Not for a driver. Unlocks. */
bool ts_capture_outwait(uint64_t deadline);

/* Waits for all work of a context that has used the device. Not for its driver. Unlocks. */
enum ts_status ts_wait_for_context(struct ts_device *device, void *context);
/* ts_fence_context, or TS_PENDING while a capture is open. Unlocks. */
enum ts_status ts_fence_unless_capturing(const struct ts_origin *origin, struct ts_fence **fence);

#endif
