/* A set of blocks that are wholly live for as long as it lasts. The blocks may be freed or unmapped
 * meanwhile. Call with the lock held. */
#ifndef TS_SHIM_ANCHORS_H
#define TS_SHIM_ANCHORS_H

#include "policy/array.h"
#include "shim/block.h"

struct ts_anchor {
    struct ts_span span;
    uint64_t id;
};

/* All zeros is an empty one. */
typedef TS_ARRAY(struct ts_anchor) ts_anchors;

/* Does nothing for a block that cannot be dropped anyway. Returns false when out of memory. */
bool ts_anchors_add(ts_anchors *anchors, struct ts_block *block);
/* Adds those that it lacks, and sets *grew if there are any. Returns false when out of memory. */
bool ts_anchors_merge(ts_anchors *anchors, const ts_anchors *more, bool *grew);
/* Takes in the mappings that the program has made in place of ones that it held. */
void ts_anchors_follow(ts_anchors *anchors);
void ts_anchors_clear(ts_anchors *anchors);

/* NULL if it is gone. */
struct ts_block *ts_anchor_block(const struct ts_anchor *anchor);

#endif
