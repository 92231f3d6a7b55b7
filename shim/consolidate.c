#include "shim/consolidate.h"

#include "shim/access.h"
#include "shim/escape.h"
#include "shim/frames.h"
#include "shim/gate.h"
#include "shim/journal.h"
#include "shim/message.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/room.h"

/* Returns as the driver if it succeeds. */
static enum ts_status make_whole(struct ts_block *block, const struct ts_recipe *recipe,
                                 struct ts_frame **whole)
{
    struct ts_device *device = block->device;
    struct ts_origin origin = {device->vendor, device->ordinal, device->context};
    uint64_t bytes = block->region->bytes, handle;
    enum ts_status status;

    /* If this fails, the limit is exceeded only until the pieces have gone. */
    ts_room_for_vendor(device, bytes, false);
    ts_unlock();
    do
        status = recipe->create(recipe, TS_TIER_HBM, bytes, &handle);
    while (status == TS_FULL && ts_make_room(&origin, bytes));
    ts_lock();
    if (status != TS_OK)
        return status;
    ts_mover_take_over(device);
    ts_room_end_promise_locked();
    if ((*whole = ts_frame_adopt(device, TS_TIER_HBM, handle, bytes)))
        return TS_OK;
    TS_UNLOCKED(device->vendor->release(handle));
    ts_mover_hand_back(device);
    return TS_FULL;
}

/* Every piece has a frame, or none has. */
static bool copy_pieces(struct ts_block *block, struct ts_frame *whole)
{
    struct ts_device *device = block->device;
    struct ts_lane *lane = &device->inbound;

    if (!block->pieces[0].frame)
        return true;
    if (!device->context || !ts_lane_open(device, lane) || !ts_frame_make_alias(device, whole))
        return false;

    bool copied = true;

    for (size_t i = 0; i < block->region->unit_count && copied; i++) {
        struct ts_frame *frame = block->pieces[i].frame;

        copied = ts_frame_make_alias(device, frame) &&
                 TS_UNLOCKED(device->vendor->copy(whole->alias + i * TS_UNIT_BYTES, frame->alias,
                                                  frame->bytes, lane->stream)) == TS_OK;
    }
    return TS_UNLOCKED(device->vendor->stream_synchronize(lane->stream)) == TS_OK && copied;
}

static bool remap(struct ts_block *block, const struct ts_frame *whole)
{
    struct ts_device *device = block->device;
    uint64_t address = block->region->address;

    if (TS_UNLOCKED(device->vendor->unmap(address, whole->bytes)) != TS_OK)
        return false;
    if (ts_frame_map(device, whole, address, device->accessors | block->readers))
        return true;
    for (size_t i = 0; i < block->region->unit_count; i++)
        ts_move_map_again(device, &block->pieces[i]);
    return false;
}

static void replace_frames(struct ts_block *block, struct ts_frame *whole)
{
    struct ts_device *device = block->device;
    struct ts_region *region = block->region;

    for (size_t i = 0; i < region->unit_count; i++) {
        struct ts_piece *piece = &block->pieces[i];
        struct ts_frame *old = piece->frame;

        piece->frame = whole;
        piece->state = region->parked ? TS_PIECE_PARKED : TS_PIECE_MAPPED;
        ts_journal_close();
        ts_ledger_place(&device->planner.ledger, piece->unit, TS_IN_HBM, region->parked);
        if (old)
            ts_frame_destroy(device, old);
    }
    block->whole = whole;
    ts_journal_close();
    ts_ledger_keep(&device->planner.ledger, region, true);
}

static bool move_data(struct ts_block *block, struct ts_frame *whole)
{
    struct ts_device *device = block->device;

    if (block->region->parked)
        return copy_pieces(block, whole) && (replace_frames(block, whole), true);

    /* It may have been lent meanwhile. From here on, that waits for the gate. */
    bool moved = ts_gate_close(device, TS_LONG_STALL) && !block->is_lent &&
                 ts_block_is_mapped(block) && copy_pieces(block, whole) && remap(block, whole);

    if (moved)
        replace_frames(block, whole);
    ts_gate_open(device);
    return moved;
}

/* That needs no drain, and an adapter that has the frame would go on writing to it anyway. */
static bool keep_only_frame(struct ts_block *block, const struct ts_recipe *recipe)
{
    ts_mover_take_over(block->device);

    struct ts_frame *frame = block->region->unit_count == 1 ? block->pieces[0].frame : NULL;

    if (frame && (block->is_lent || (recipe->is_like_a_frame && frame->tier == TS_TIER_HBM)))
        block->whole = frame;
    ts_mover_hand_back(block->device);
    return block->whole;
}

enum ts_status ts_consolidate(struct ts_block *block, const struct ts_recipe *recipe)
{
    struct ts_device *device = block->device;
    struct ts_frame *whole;

    enum ts_status status = block->region->parked ? TS_OK : ts_escape_locked(block);

    if (status != TS_OK)
        return status;
    block->escaped = true;
    if (keep_only_frame(block, recipe))
        return TS_OK;
    if (block->is_lent && block->pieces[0].frame) {
        ts_warn_once(
            "memory that was registered with an adapter cannot be exported or mapped again "
            "afterwards; leave it to the driver with a policy rule that says `place = hbm`");
        return TS_FAILED;
    }
    if ((status = make_whole(block, recipe, &whole)) != TS_OK)
        return status;

    if (!move_data(block, whole)) {
        ts_warn("cannot prepare %s on device %d for sharing", ts_size_text(whole->bytes).text,
                device->ordinal);
        ts_frame_destroy(device, whole);
        status = TS_FULL;
    }
    ts_device_measure(device);
    ts_mover_hand_back(device);
    return status;
}
