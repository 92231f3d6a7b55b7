/* Memory that can be reached without a launch that we see. Call between ts_enter and ts_leave,
 * without the lock.
 *
 * A span of no bytes stands for the allocation or tensor at its address. */
#ifndef TS_SHIM_ESCAPE_H
#define TS_SHIM_ESCAPE_H

#include "shim/shim.h"

/* As ts_escape, for every block that the span overlaps. */
enum ts_status ts_escape_span(struct ts_span span);

struct ts_block;
/* The same for one block of pieces, with the lock held. Unlocks. */
enum ts_status ts_escape_locked(struct ts_block *block);

/* Call before ts_escape_span if what reaches the memory will keep its physical pages, whatever is
 * mapped at its address later. */
void ts_lend(struct ts_span span);

/* Holds are for a library that is told of memory now and launches its work later. Held memory is
 * mapped whenever work is submitted, and stays so until all work that was submitted before the
 * release has finished. Unlike an open ts_work, a hold delays nothing else. */
struct ts_hold;

/* Waits until the span is mapped, and adds to *holds, which starts as NULL. Returns TS_OK or
 * TS_FULL; release the holds either way. Freeing the memory ends a hold on it early. */
enum ts_status ts_hold(struct ts_span span, struct ts_hold **holds);
/* Any thread may release them. */
void ts_holds_release(struct ts_hold *holds);

/* For a block that is being unmapped or destroyed. Call with the lock held. */
struct ts_block;
void ts_holds_forget(const struct ts_block *block);

#endif
