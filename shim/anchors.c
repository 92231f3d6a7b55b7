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

bool ts_anchors_merge(ts_anchors *anchors, const ts_anchors *more, bool *grew)
{
    static uint64_t mark;
    struct ts_block *block;
    size_t kept = 0;

    mark++;
    for (size_t i = 0; i < anchors->count; i++) {
        if ((block = ts_anchor_block(&anchors->at[i]))) {
            block->mark = mark;
            anchors->at[kept++] = anchors->at[i];
        }
    }
    anchors->count = kept;
    for (size_t i = 0; i < more->count; i++) {
        if (!(block = ts_anchor_block(&more->at[i])) || block->mark == mark)
            continue;
        *grew = true;
        if (!ts_anchors_add(anchors, block))
            return false;
    }
    return true;
}

void ts_anchors_follow(ts_anchors *anchors)
{
    for (struct ts_anchor *anchor = anchors->at; anchor < anchors->at + anchors->count; anchor++) {
        struct ts_block *block = ts_registry_find(anchor->span.address);

        if (!block || block->id == anchor->id || block->kind != TS_BLOCK_PIECES ||
            block->route != TS_ROUTE_MAPPED)
            continue;
        anchor->id = block->id;
        ts_ledger_anchor(&block->device->planner.ledger, block->region, true);
        block->has_replayed_tensors = true;
        block->is_run_into = block->region->before && block->region->before->anchors;
        if (block->region->after && block->region->after->anchors)
            ts_block_of(block->region->after)->is_run_into = true;
    }
}

void ts_anchors_clear(ts_anchors *anchors)
{
    for (size_t i = 0; i < anchors->count; i++) {
        struct ts_block *block = ts_anchor_block(&anchors->at[i]);

        if (!block)
            continue;
        ts_ledger_anchor(&block->device->planner.ledger, block->region, false);
        if (!block->region->anchors)
            block->has_replayed_tensors = block->is_run_into = false;
    }
    free(anchors->at);
    *anchors = (ts_anchors){0};
}
