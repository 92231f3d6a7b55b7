/* Plain blocks that the program has freed in stream order. Each stays as it is until its stream has
 * got that far. Call with the lock held, and not as a device's driver. */
#ifndef TS_SHIM_FREE_LATER_H
#define TS_SHIM_FREE_LATER_H

#include "shim/block.h"

/* Inside a hook, with `stream` as in ts_work. Returns false if it cannot be put off. Unlocks. */
bool ts_free_later(struct ts_block *block, void *stream);

/* Frees those whose time has come, and waits up to `patience` nanoseconds for the rest. Returns
 * whether it freed any. Unlocks. */
bool ts_free_due(uint64_t patience);

#endif
