#include "shim/block.h"

#include "shim/budget.h"
#include "shim/escape.h"
#include "shim/frames.h"
#include "shim/gdr.h"
#include "shim/handles.h"
#include "shim/ipc.h"
#include "shim/journal.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/rdma.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/tensors.h"

#include <stdlib.h>

struct ts_block *ts_block_create(struct ts_device *device, void *context, enum ts_block_kind kind,
                                 enum ts_route route, struct ts_span span, size_t pieces)
{
    struct ts_block *block = calloc(1, sizeof *block + pieces * sizeof block->pieces[0]);

    if (block)
        *block = (struct ts_block){
            .kind = kind, .route = route, .span = span, .device = device, .context = context};
    return block;
}

bool ts_block_enter(struct ts_block *block)
{
    struct ts_block *stale;

    /* Memory that a graph or a pool gave up without our seeing it. */
    while ((stale = ts_registry_rival(block))) {
        if (stale->handle)
            ts_registry_remove(stale);
        else
            ts_block_retire(stale);
    }
    if (!ts_registry_add(block))
        return false;
    if (block->kind == TS_BLOCK_PIECES && block->route != TS_ROUTE_STREAM_ORDERED)
        ts_block_try_paging(block);

    enum ts_tier tier = ts_block_tier_at(block, block->span.address);

    if (tier == TS_TIER_GDR && block->route == TS_ROUTE_MAPPED)
        ts_gdr_mapped(block);
    if (tier == TS_TIER_GDR || tier == TS_TIER_GDR_HOST)
        ts_rdma_prepare(block);
    return true;
}

enum ts_status ts_block_await_new(struct ts_block *block)
{
    uint64_t start = ts_now();
    /* Until a tensor is reported in it, nothing says that every use of the block will be seen. */
    enum ts_status status = ts_mover_await(block->device, ts_block_is_mapped, block);

    if (block->device->engaged)
        ts_record_wait(block->device->number, start);
    return status;
}

enum ts_status ts_block_keep_mapped(struct ts_block *block)
{
    ts_journal_close();
    ts_ledger_keep(&block->device->planner.ledger, block->region, true);

    enum ts_status status = ts_mover_await(block->device, ts_block_is_mapped, block);

    /* Pieces that stayed wanted would make every later wait fail too. */
    if (status == TS_FULL) {
        ts_journal_close();
        ts_block_try_paging(block);
    }
    return status;
}

/* The joined regions that a tensor in the block may cover if it lives only in replays: the ledger
 * has lost its extent. Returns the first of them. */
static struct ts_region *run_around(struct ts_block *block, struct ts_span *run)
{
    struct ts_region *first = block->region, *last = block->region;

    while (first->before && ts_block_of(first)->is_run_into)
        first = first->before;
    while (last->after && ts_block_of(last->after)->is_run_into)
        last = last->after;
    *run = (struct ts_span){first->address, last->address + last->bytes - first->address};
    return first;
}

struct ts_span ts_block_extent(struct ts_block *block, uint64_t address)
{
    if (block->kind != TS_BLOCK_PIECES || !block->has_neighbours)
        return block->span;

    const struct ts_tensor *tensor = ts_ledger_tensor_at(block->region, address);
    struct ts_span run;

    run_around(block, &run);

    uint64_t start = run.address, end = ts_span_end(run);

    if (tensor) {
        start = ts_min(start, tensor->address);
        end = ts_max(end, tensor->address + tensor->bytes);
    }
    return (struct ts_span){start, end - start};
}

/* A replay's results are reported to nobody, so where a graph has been, a pointer is never stale,
 * and the tensor that the ledger has there may be an earlier one. */
static void name_anchored(struct ts_block *block, uint64_t address)
{
    struct ts_device *device = block->device;
    struct ts_ledger *ledger = &device->planner.ledger;
    struct ts_span *run = &device->named_run;

    /* A graph has thousands of pointers into one run, in order. */
    if (!ledger->named || device->named_run_tick != ledger->queues.history.now ||
        address - run->address >= run->bytes) {
        struct ts_region *first = run_around(block, run);

        ts_ledger_name_range(ledger, first, run->address, run->bytes);
        device->named_run_tick = ledger->queues.history.now;
    }
    ts_ledger_name_pointer(ledger, block->region, address);
}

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
    if (block->escaped || !block->context || block->context != block->device->context ||
        block->region->parked)
        return;
    /* Only tensors tell how far into its neighbours a pointer reaches. */
    if (block->has_neighbours && (!block->has_tensors || block->region->opaque))
        return;
    if (mode == TS_MODE_PAGE && !block->has_tensors)
        ts_ledger_set_opaque(ledger, block->region, true);
    if (mode == TS_MODE_PAGE || (mode == TS_MODE_AUTO && block->has_tensors)) {
        ts_budget_claim(block, ts_stores_of(&block->spill));
        ts_ledger_keep(ledger, block->region, false);
    }
}

void ts_block_name(struct ts_block *block, struct ts_span use)
{
    if (block->kind != TS_BLOCK_PIECES)
        return;

    struct ts_ledger *ledger = &block->device->planner.ledger;

    if (block->region->kept && !block->has_tensors && !block->region->opaque) {
        /* How far the use reaches is unknown, but its start at least is in use. */
        block->uses++;
        ts_block_piece_at(block, use.address)->uses++;
    } else if (use.bytes) {
        ts_ledger_name_range(ledger, block->region, use.address, use.bytes);
    } else if (block->region->anchors &&
               (block->has_replayed_tensors || !ts_ledger_tensor_at(block->region, use.address))) {
        name_anchored(block, use.address);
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
    const struct ts_block *owner = block->is_second_mapping ? block->handle->block : block;

    if (owner->kind == TS_BLOCK_PLACED)
        return owner->pinned.tier;
    return block->kind == TS_BLOCK_PIECES &&
                   ts_block_piece_at(block, address)->unit->where == TS_IN_PLACE
               ? TS_TIER_HOST
               : TS_TIER_HBM;
}

/* A stale pointer among another thread's arguments can put a hold on a block being freed. */
static bool is_held_by_a_launch(const struct ts_region *region)
{
    for (size_t i = 0; i < region->unit_count; i++)
        if (region->units[i].holds > region->kept)
            return true;
    return false;
}

static bool is_being_copied(const struct ts_block *block)
{
    for (size_t i = 0; i < block->region->unit_count; i++)
        if (block->pieces[i].state == TS_PIECE_COPYING)
            return true;
    return false;
}

void ts_block_take_over(struct ts_block *block)
{
    struct ts_device *device = block->device;

    ts_holds_forget(block);
    for (;;) {
        ts_mover_take_over(device);
        /* Other blocks' moves go on, or freeing many small blocks would empty the lanes for each.
         */
        if (is_being_copied(block))
            ts_moves_drain(device);
        if (!is_held_by_a_launch(block->region))
            return;
        ts_mover_hand_back(device);
        ts_wait(&device->changed, &ts_process.lock, TS_MS(1));
    }
}

void ts_block_unmap(struct ts_block *block, bool keep_data)
{
    struct ts_device *device = block->device;
    struct ts_region *region = block->region;
    bool was_parked = region->parked;

    /* First what needs no unlocking, so that the ledger never shows a state in between. */
    ts_journal_close();
    ts_ledger_keep(&device->planner.ledger, region, keep_data);
    for (size_t i = 0; i < region->unit_count; i++) {
        ts_move_forget(device, &block->pieces[i]);
        ts_store_free(&block->pieces[i].slots);
        ts_copy_give_up(&block->pieces[i].copy);
        if (!keep_data)
            ts_ledger_place(&device->planner.ledger, &region->units[i], TS_NOWHERE, true);
    }
    ts_ledger_park(&device->planner.ledger, region);

    if (block->whole && !was_parked)
        TS_UNLOCKED(device->vendor->unmap(region->address, region->bytes));
    if (block->whole && !keep_data)
        ts_frame_destroy(device, block->whole);
    for (size_t i = 0; i < region->unit_count; i++) {
        struct ts_piece *piece = &block->pieces[i];

        if (piece->state == TS_PIECE_MAPPED && !block->whole)
            TS_UNLOCKED(device->vendor->unmap(piece->unit->address, piece->unit->bytes));
        piece->state = keep_data ? TS_PIECE_PARKED : TS_PIECE_EMPTY;
        if (piece->frame && !keep_data && !block->whole)
            ts_frame_destroy(device, piece->frame);
        if (!keep_data)
            piece->frame = NULL;
    }
    if (!keep_data) {
        block->whole = NULL;
        ts_frames_give_up_addresses(device);
    }
}

static void destroy_pieces(struct ts_block *block)
{
    struct ts_device *device = block->device;
    struct ts_span range = {block->region->address, block->region->bytes};

    ts_block_take_over(block);
    ts_block_unmap(block, false);
    ts_journal_close();
    ts_budget_claim(block, 0);
    ts_ledger_remove(&device->planner.ledger, block->region);
    ts_budget_settle(device);
    if (block->route != TS_ROUTE_MAPPED)
        TS_UNLOCKED(device->vendor->unreserve(range.address, range.bytes));
    ts_mover_hand_back(device);
}

void ts_block_unpin(const struct ts_vendor *vendor, void *context, const struct ts_pinned *pinned)
{
    struct ts_visit visit;

    ts_unlock();
    if (pinned->memory && vendor->enter(context, &visit) == TS_OK) {
        ts_pinned_destroy(vendor, pinned);
        vendor->leave(&visit);
    }
    ts_lock();
    ts_budget_return(NULL, pinned->tier, pinned->bytes);
    ts_quota_note_pinned(pinned->tier, -(int64_t)pinned->bytes);
}

static void destroy_placed(struct ts_block *block)
{
    if (!block->pinned.bytes)
        return;
    ts_block_unpin(block->device->vendor, block->context, &block->pinned);
    ts_record_held(block->pinned.tier, -(int64_t)block->pinned.bytes);
}

void ts_block_destroy(struct ts_block *block)
{
    ts_sharing_forget(block);
    ts_tensors_leave(block);
    ts_rdma_withdraw(block);
    if (block->has_spilled)
        block->device->spilled_bytes -= block->span.bytes;
    switch (block->kind) {
    case TS_BLOCK_VENDOR:
        if (!block->is_second_mapping)
            ts_device_count_vendor(block->device, block->route, -(int64_t)block->span.bytes);
        break;
    case TS_BLOCK_PLACED:
        if (ts_block_is_gdr(block))
            ts_gdr_free(block);
        else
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
    ts_record_free(block->device->number, block->span);
    ts_block_destroy(block);
}
