#include "shim/anchors.h"

#include "shim/device.h"
#include "shim/registry.h"

struct ts_block *ts_anchor_block(const struct ts_anchor *anchor)
{
    struct ts_block *block = ts_registry_find(anchor->span.address);

    return block && block->id == anchor->id ? block : NULL;
}

bool ts_anchors_add(ts_anchors *anchors, struct ts_block *block)
{
    if (block->kind != TS_BLOCK_PIECES)
        return true;
    if (!TS_ARRAY_PUSH(*anchors, (struct ts_anchor){block->span, block->id}))
        return false;
    ts_ledger_anchor(&block->device->planner.ledger, block->region, true);
    return true;
}

void ts_anchors_clear(ts_anchors *anchors)
{
    for (size_t i = 0; i < anchors->count; i++) {
        struct ts_block *block = ts_anchor_block(&anchors->at[i]);

        if (!block)
            continue;
        ts_ledger_anchor(&block->device->planner.ledger, block->region, false);
        block->is_run_into &= block->region->anchors > 0;
    }
    free(anchors->at);
    *anchors = (ts_anchors){0};
}
