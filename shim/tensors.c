#include "shim/tensors.h"

#include "shim/capture.h"
#include "shim/entered.h"
#include "shim/journal.h"
#include "shim/message.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/tables.h"

#include <utlist.h>

static bool is_a_frameworks(const struct ts_block *block)
{
    return block->has_tensors && block->route != TS_ROUTE_STREAM_ORDERED;
}

static void make_opaque(struct ts_block *block)
{
    struct ts_device *device = block->device;

    ts_ledger_set_opaque(&device->planner.ledger, block->region, true);
    if (block->has_neighbours && !block->region->kept) {
        ts_ledger_keep(&device->planner.ledger, block->region, true);
        device->stranded = device->engaged;
    }
}

/* A missed birth would have live data dropped as dead. */
void ts_tensors_distrust(void)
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
            if (is_a_frameworks(ts_block_of(region)))
                make_opaque(ts_block_of(region));
}

/* A framework can be given part of another library's pool, and the rest of that is not dead. Its
 * own segment begins with its first tensor, and counts in full toward what it has reserved. */
static void meet(struct ts_block *block, uint64_t address, int64_t bytes, uint64_t reserved)
{
    struct ts_device *device = block->device;

    block->is_borrowed = bytes < 0 || address > block->span.address ||
                         (address < block->span.address && block->route != TS_ROUTE_MAPPED) ||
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

/* A tensor must be in the ledger for all of its extent or for none of it. */
static bool is_in_ledger(const struct ts_block *block)
{
    return block->kind == TS_BLOCK_PIECES && block->has_tensors;
}

static struct ts_span span_of(uint64_t address, int64_t bytes)
{
    return (struct ts_span){address, bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes};
}

static void see_in(struct ts_block *block, uint64_t address, int64_t bytes)
{
    if (block->tables && bytes < 0)
        ts_tables_forget(block, span_of(address, bytes));
    if (!ts_process.captures)
        return;
    ts_capture_note(block);
    block->has_replayed_tensors = true;
    block->is_run_into |= address < block->span.address;
}

void ts_tensors_apply(uint64_t address, int64_t bytes, uint64_t reserved)
{
    struct ts_span span = span_of(address, bytes);
    struct ts_block *first = NULL;
    bool is_mixed = false;

    TS_FOR_BLOCKS (block, span) {
        if (block->route == TS_ROUTE_STREAM_ORDERED)
            return;
        if (!block->has_tensors && !block->is_borrowed)
            meet(block, address, bytes, reserved);
        see_in(block, address, bytes);
        first = first ? first : block;
        is_mixed |= is_in_ledger(block) != is_in_ledger(first);
    }
    if (is_mixed || (first && is_in_ledger(first) &&
                     (address < first->span.address || !fits_ledger(first, address, bytes))))
        ts_tensors_distrust();
}

void ts_tensors_apply_pooled(uint64_t address, int64_t bytes)
{
    struct ts_block *segment = ts_registry_find(address);

    if (!segment)
        return;
    see_in(segment, address, bytes);
    if (segment->kind != TS_BLOCK_PIECES || segment->is_borrowed)
        return;
    /* One that fails makes the segment opaque, which is all that is needed. */
    fits_ledger(segment, address, bytes);
    if (!segment->has_tensors) {
        segment->has_tensors = segment->device->has_pools = true;
        ts_block_try_paging(segment);
    }
}

void ts_tensors_leave(struct ts_block *block)
{
    ts_tables_forget(block, (struct ts_span){0, UINT64_MAX});
    if (is_a_frameworks(block))
        block->device->tensor_block_bytes -= block->span.bytes;
    block->has_tensors = block->is_borrowed = false;
}

static void record(int ordinal, uint64_t address, int64_t bytes)
{
    if (!ts_recording_fully())
        return;

    const struct ts_block *block = ts_registry_find(address);

    ts_record_tensor(block ? block->device->number : ordinal, address, bytes);
}

TS_HOT void ts_tensor_event(enum ts_tensor_source source, int device, uint64_t address,
                            int64_t bytes, uint64_t live, uint64_t reserved)
{
    TS_HOT_DATA static uint64_t sums[TS_TENSOR_SOURCES][TS_MAX_DEVICES];

    if (!ts_enter_briefly())
        return;
    ts_lock();
    ts_process.sees_tensors = true;
    if (TS_USUALLY(ts_journal.context)) {
        if (TS_RARELY(reserved != ts_journal.reserved))
            ts_journal_add(TS_ENTRY_RESERVED, ts_journal.reserved = reserved, 0);
        ts_journal_add(TS_ENTRY_TENSOR, address, bytes);
    } else {
        ts_tensors_apply(address, bytes, reserved);
        record(device, address, bytes);
    }
    if (TS_RARELY((sums[source][device] += (uint64_t)bytes) != live) &&
        !ts_process.distrusts_tensors) {
        ts_journal_close();
        ts_tensors_distrust();
    }
    ts_unlock();
    ts_leave_briefly();
}
