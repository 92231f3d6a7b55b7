/* What hooks tell the shim about graphs: work that is recorded once and replayed with no hook
 * seeing its parts. Call between ts_enter and ts_leave.
 *
 * A replay repeats no birth or death. So the blocks that a graph names, and those that saw a birth
 * or death while it was captured, are wholly live until it is destroyed. They can still be paged:
 * a replay is one piece of work that names them all (see ts_work.graph). */
#ifndef TS_SHIM_GRAPH_H
#define TS_SHIM_GRAPH_H

#include "shim/shim.h"

/* The blocks that were used, or saw a birth or death, during a capture and any that overlapped. */
struct ts_capture;

/* Call before the driver begins a capture. From then on ts_work_begin asks the vendor whether each
 * stream is capturing, and the shim makes no call that would spoil a capture. Returns NULL when out
 * of memory. The caller owns one reference. */
struct ts_capture *ts_capture_begin(void);
/* Call once for each begin: after the capture has ended, well or badly, or has failed to start. */
void ts_capture_end(void);
/* When the recorded graph is destroyed, or there is none. Executables have their own references. */
void ts_capture_release(struct ts_capture *capture);

/* An executable graph. Calls on one must not overlap, which the vendors demand too. Functions that
 * return bool or a pointer fail only when out of memory. */
struct ts_graph *ts_graph_create(void);
void ts_graph_destroy(struct ts_graph *graph);

/* The graph came from this capture. NULL stands for every capture that is still referenced: use it
 * for a graph that was built, cloned or nested in ways that hide where its parts came from. */
bool ts_graph_add_capture(struct ts_graph *graph, struct ts_capture *capture);

/* Adds what `work` names to the part called `node`, which may be any key. Parts are best added in
 * the order in which they run. work->origin must be set, and work->stream is ignored. Work with
 * arguments_unknown stands for a part that could touch anything. */
bool ts_graph_add(struct ts_graph *graph, const void *node, const struct ts_work *work);
/* Forgets what a part named, before it is given new parameters. */
void ts_graph_forget(struct ts_graph *graph, const void *node);

/* The graph can be launched with no hook seeing it, so all that it names is mapped for good.
 * Returns TS_OK or TS_FULL. */
enum ts_status ts_graph_escape(struct ts_graph *graph);

#endif
