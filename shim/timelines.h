/* How far each stream is known to have got with the frees that were ordered on it.
 *
 * That is learnt for nothing from the program's own waits. The device is asked only when someone
 * needs more: by a fence on the whole context, since the stream's handle may be gone by then, and
 * by one on the stream at its next free, since another stream may never come to an end.
 *
 * Call with the lock held. A timeline without extents lasts only until the next ts_timeline_of. */
#ifndef TS_SHIM_TIMELINES_H
#define TS_SHIM_TIMELINES_H

#include "policy/arena.h"
#include "shim/pool.h"

/* NULL when out of memory. */
struct ts_timeline *ts_timeline_of(const struct ts_stream *stream);

/* Counts a free, and returns its stamp. `timeline` is NULL for one that no stream orders. */
uint64_t ts_timeline_stamp(struct ts_timeline *timeline);
/* The latest stamp, or 0. Needs no lock. */
uint64_t ts_timelines_now(void);
/* Fences the stream if its frees are in demand. `timeline` is the stream's. Unlocks only then. */
void ts_timeline_freed(struct ts_timeline *timeline, const struct ts_stream *stream);

/* Frees up to `stamp` are complete on one stream, or on all of a context's. */
void ts_timelines_finish_stream(const struct ts_stream *stream, uint64_t stamp);
void ts_timelines_finish_context(const void *context, uint64_t stamp);
/* Waits for the context's frees, so that it need never be asked again. Unlocks. */
void ts_timelines_end_context(void *context);

/* Polls the fences, and records new ones for unfinished frees. Never waits for a device. Unlocks.
 */
void ts_timelines_catch_up(void);
/* Waits until all frees so far are complete, until done(argument) holds, or for `patience`
 * nanoseconds, unless the same fences have outlasted as much before. `caller`, the stream of the
 * hook in progress, and `done` may be NULL. Where a context cannot be fenced, a patience of
 * TS_LONG_STALL, which is for when the program would fail otherwise, has no end. Unlocks. */
void ts_timelines_wait(const struct ts_stream *caller, bool (*done)(void *), void *argument,
                       uint64_t patience);

#endif
