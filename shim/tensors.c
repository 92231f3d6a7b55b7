#include "shim/tensors.h"

#include "shim/journal.h"
#include "shim/message.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/tables.h"

#include <utlist.h>

/* A missed birth would have live data dropped as dead. From now on every block that holds tensors
 * is one tensor that never dies. */
static void distrust(void)
{
    struct ts_device *device;
    struct ts_region *region;

    if (ts_process.distrusts_tensors)
        return;
    ts_process.distrusts_tensors = true;
    ts_warn("the framework's tensor reports do not add up, so its cached memory is now treated as "
            "live: spilling moves more than it would have to");
    LL_FOREACH (ts_process.devices, device)
        DL_FOREACH (device->planner.ledger.regions, region)
            if (ts_block_of(region)->has_tensors)
                ts_ledger_set_opaque(&device->planner.ledger, region, true);
}

/* A framework can be given part of another library's pool, and the rest of that is not dead. Its
 * own segment begins with its first tensor, and counts in full toward what it has reserved. */
static void meet(struct ts_block *block, uint64_t address, int64_t bytes, uint64_t reserved)
{
    struct ts_device *device = block->device;

    block->is_borrowed = bytes < 0 || address != block->span.address ||
                         device->tensor_block_bytes + block->span.bytes > reserved;
    if (block->is_borrowed)
        return;
    block->has_tensors = true;
    device->tensor_block_bytes += block->span.bytes;
    if (block->kind == TS_BLOCK_PIECES) {
        ts_ledger_set_opaque(&device->planner.ledger, block->region, ts_process.distrusts_tensors);
        ts_block_try_paging(block);
    }
}

/* Enters the report. Returns false if it contradicts the earlier ones. */
static bool fits_ledger(struct ts_block *block, uint64_t address, int64_t bytes)
{
    struct ts_ledger *ledger = &block->device->planner.ledger;

    return bytes > 0 ? ts_ledger_birth(ledger, block->region, address, (uint64_t)bytes)
                     : ts_ledger_death(ledger, block->region, address, -(uint64_t)bytes);
}

void ts_tensors_apply(uint64_t address, int64_t bytes, uint64_t reserved)
{
    struct ts_block *block = ts_registry_find(address);

    if (!block)
        return;
    if (!block->has_tensors && !block->is_borrowed)
        meet(block, address, bytes, reserved);
    if (block->tables && bytes < 0)
        ts_tables_forget(block, (struct ts_span){address, -(uint64_t)bytes});
    if (block->kind == TS_BLOCK_PIECES && block->has_tensors && !fits_ledger(block, address, bytes))
        distrust();
}

void ts_tensor_event(int device, uint64_t address, int64_t bytes, uint64_t live, uint64_t reserved)
{
    static uint64_t sums[TS_MAX_DEVICES];

    ts_lock();
    ts_process.sees_tensors = true;
    if (ts_journal.context) {
        if (reserved != ts_journal.reserved)
            ts_journal_add(TS_ENTRY_RESERVED, ts_journal.reserved = reserved, 0);
        ts_journal_add(TS_ENTRY_TENSOR, address, bytes);
    } else {
        ts_tensors_apply(address, bytes, reserved);
        ts_record_tensor(device, address, bytes);
    }
    if ((sums[device] += (uint64_t)bytes) != live)
        distrust();
    ts_unlock();
}
