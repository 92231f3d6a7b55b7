/* Memory that can be reached without a launch that we see, and so has to stay mapped. */
#include "shim/mover.h"
#include "shim/registry.h"

/* By address, because another thread may free the block while we wait. */
static bool is_mapped_or_gone(void *address)
{
    struct ts_block *block = ts_registry_find(*(uint64_t *)address);

    return !block || block->kind != TS_BLOCK_PIECES ||
           (!block->device->gate && ts_block_is_mapped(block));
}

enum ts_status ts_escape(uint64_t address)
{
    enum ts_status status = TS_PASS;

    ts_lock();
    struct ts_block *block = ts_registry_find(address);

    if (block && block->kind != TS_BLOCK_VENDOR)
        status = TS_OK;
    if (block && block->kind == TS_BLOCK_PIECES) {
        struct ts_device *device = block->device;

        block->escaped = true;
        ts_ledger_keep(&device->planner.ledger, block->region, true);
        if (ts_mover_await(device, is_mapped_or_gone, &address) == TS_FULL)
            status = TS_FULL;
    }
    ts_unlock();
    return status;
}
