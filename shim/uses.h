/* What a piece of work names, as a list. Call with the lock held. */
#ifndef TS_SHIM_USES_H
#define TS_SHIM_USES_H

#include "shim/block.h"

#include <string.h>

/* `use` begins in `block`. An empty one is a pointer that a kernel is given. */
typedef void ts_use_fn(void *argument, struct ts_block *block, struct ts_span use);

/* Calls `visit` for each argument that points into a block, for each range that is copied or set,
 * and for the targets of the pointer arrays that the work is given or uploads. It remembers those
 * uploads, and returns false when out of memory for that. */
bool ts_uses_visit(const struct ts_work *work, ts_use_fn *visit, void *argument);

/* Whether the copy is of adjacent bytes that we can read, to the device. */
bool ts_is_upload(const struct ts_copy *copy);
bool ts_uploads_pointers(const struct ts_work *work);

static inline size_t ts_word_count(struct ts_span argument)
{
    return argument.bytes / sizeof(uint64_t);
}

static inline uint64_t ts_word_at(struct ts_span argument, size_t index)
{
    uint64_t word;

    memcpy(&word, (const char *)(uintptr_t)argument.address + index * sizeof word, sizeof word);
    return word;
}

#endif
