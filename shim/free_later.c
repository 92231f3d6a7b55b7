#include "shim/free_later.h"

#include "shim/anchors.h"
#include "shim/device.h"

#include <utlist.h>

#define POLL TS_US(100)

struct pending {
    struct ts_anchor identity; /* its context may end first */
    struct ts_device *device;
    struct ts_fence *fence;
    struct pending *next;
};

static struct pending *all;

bool ts_free_later(struct ts_block *block, void *stream)
{
    struct pending *pending = malloc(sizeof *pending);

    if (!pending)
        return false;
    *pending = (struct pending){{block->span, block->id}, block->device, NULL, NULL};
    block->is_freed = true;
    if (TS_UNLOCKED(pending->device->vendor->fence_record(stream, &pending->fence)) == TS_OK) {
        LL_PREPEND(all, pending);
        return true;
    }
    if ((block = ts_anchor_block(&pending->identity)))
        block->is_freed = false;
    free(pending);
    return false;
}

/* A context that has failed runs nothing any more. */
static bool is_due(const struct pending *pending)
{
    enum ts_status status = TS_UNLOCKED(pending->device->vendor->fence_query(pending->fence));

    return status == TS_OK || status == TS_FAULT || !ts_anchor_block(&pending->identity);
}

bool ts_free_due(uint64_t patience)
{
    bool any = false;
    uint64_t deadline = all ? ts_now() + patience : 0;
    /* Each is this thread's alone while it is being looked at. */
    struct pending *mine = all;

    all = NULL;
    while (mine) {
        struct pending *pending = mine;

        if (is_due(pending)) {
            struct ts_block *block = ts_anchor_block(&pending->identity);

            if (block)
                ts_block_retire(block);
            any = true;
            mine = pending->next;
            ts_unlock();
            pending->device->vendor->fence_release(pending->fence);
            ts_lock();
            free(pending);
        } else if (ts_now() < deadline) {
            ts_wait(&pending->device->changed, &ts_process.lock, POLL);
        } else {
            mine = pending->next;
            LL_PREPEND(all, pending);
        }
    }
    return any;
}
