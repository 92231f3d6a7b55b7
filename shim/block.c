#include "shim/block.h"

#include "shim/budget.h"
#include "shim/frames.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/tables.h"

#include <stdlib.h>

bool ts_block_is_mapped(void *argument)
{
    const struct ts_block *block = argument;

    /* Pieces arrive in order, so the last is the likeliest to be missing. */
    for (size_t i = block->region->unit_count; i-- > 0;)
        if (block->pieces[i].state != TS_PIECE_MAPPED)
            return false;
    return true;
}

void ts_block_try_paging(struct ts_block *block)
{
    struct ts_ledger *ledger = &block->device->planner.ledger;
    enum ts_mode mode = ts_process.config.mode;

    /* Work is only known to have finished in the context that the mover shares. */
    if (ts_process.uses_graphs || block->escaped || block->context != block->device->context)
        return;
    if (mode == TS_MODE_PAGE && !block->has_tensors)
        ts_ledger_set_opaque(ledger, block->region, true);
    if (mode == TS_MODE_PAGE || (mode == TS_MODE_AUTO && block->has_tensors))
        ts_ledger_keep(ledger, block->region, false);
}

void ts_block_name(struct ts_block *block, struct ts_span use)
{
    if (block->kind != TS_BLOCK_PIECES || ts_process.frozen)
        return;

    struct ts_ledger *ledger = &block->device->planner.ledger;

    if (block->region->kept && !block->has_tensors && !block->region->opaque) {
        /* How far the use reaches is unknown, but its start at least is in use. */
        block->uses++;
        ts_block_piece_at(block, use.address)->uses++;
    } else if (use.bytes) {
        ts_ledger_name_range(ledger, block->region, use.address, use.bytes);
    } else {
        ts_ledger_name_pointer(ledger, block->region, use.address);
    }
}

struct ts_unit *ts_blocks_close_launch(struct ts_ledger *ledger)
{
    struct ts_unit *named = ts_ledger_close_launch(ledger);

    for (struct ts_unit *unit = named; unit; unit = unit->next_named)
        ts_piece_of(unit)->uses++;
    return named;
}

enum ts_tier ts_block_tier_at(struct ts_block *block, uint64_t address)
{
    bool in_host = block->kind == TS_BLOCK_PIECES
                       ? ts_block_piece_at(block, address)->unit->where == TS_IN_PLACE
                       : block->kind == TS_BLOCK_PLACED;

    return in_host ? TS_TIER_HOST : TS_TIER_HBM;
}

/* A stale pointer among another thread's arguments can put a hold on a block being freed. */
static bool is_held_by_a_launch(const struct ts_region *region)
{
    for (size_t i = 0; i < region->unit_count; i++)
        if (region->units[i].holds > region->kept)
            return true;
    return false;
}

static void destroy_pieces(struct ts_block *block)
{
    struct ts_device *device = block->device;
    struct ts_region *region = block->region;
    struct ts_span range = {region->address, region->bytes};
    size_t count = region->unit_count;

    for (;;) {
        ts_mover_take_over(device);
        ts_moves_drain(device);
        if (!is_held_by_a_launch(region))
            break;
        ts_mover_hand_back(device);
        ts_wait(&device->changed, &ts_process.lock, TS_MS(1));
    }
    ts_ledger_remove(&device->planner.ledger, region);

    for (size_t i = 0; i < count; i++) {
        struct ts_piece *piece = &block->pieces[i];

        ts_move_forget(device, piece);
        ts_store_free(&device->store, &piece->slots);
    }
    for (size_t i = 0; i < count; i++) {
        struct ts_piece *piece = &block->pieces[i];

        if (piece->state == TS_PIECE_MAPPED)
            TS_UNLOCKED(
                device->vendor->unmap(range.address + i * TS_UNIT_BYTES, piece->frame->bytes));
        if (piece->frame)
            ts_frame_destroy(device, piece->frame);
    }
    TS_UNLOCKED(device->vendor->unreserve(range.address, range.bytes));
    ts_mover_hand_back(device);
}

static void destroy_placed(struct ts_block *block)
{
    const struct ts_vendor *vendor = block->device->vendor;
    struct ts_visit visit;

    ts_unlock();
    if (vendor->enter(block->context, &visit) == TS_OK) {
        ts_pinned_destroy(vendor, &block->pinned);
        vendor->leave(&visit);
    }
    ts_lock();
    ts_budget_return(NULL, block->pinned.bytes);
    ts_record_pinned(TS_TIER_HOST, -(int64_t)block->pinned.bytes);
    ts_record_held(TS_TIER_HOST, -(int64_t)block->pinned.bytes);
}

void ts_block_destroy(struct ts_block *block)
{
    ts_tables_forget(block, block->span);
    if (block->has_tensors)
        block->device->tensor_block_bytes -= block->span.bytes;
    switch (block->kind) {
    case TS_BLOCK_VENDOR:
        ts_device_count_vendor(block->device, block->route, -(int64_t)block->span.bytes);
        break;
    case TS_BLOCK_PLACED:
        destroy_placed(block);
        break;
    case TS_BLOCK_PIECES:
        destroy_pieces(block);
        break;
    }
    free(block);
}

void ts_block_retire(struct ts_block *block)
{
    ts_registry_remove(block);
    ts_record_free(block->device->ordinal, block->span);
    ts_block_destroy(block);
}
