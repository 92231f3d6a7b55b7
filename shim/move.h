/* The moves of one piece. Each unmaps first and maps last, and copies through aliases in between.
 * One that fails at any point leaves the data where it was.
 *
 * All of these are for the device's driver, and unlock. Whether a mapped piece may be unmapped
 * must have been decided without unlocking since. */
#ifndef TS_SHIM_MOVE_H
#define TS_SHIM_MOVE_H

#include "shim/device.h"

/* Starts moving an empty, stored or mapped piece into `frame`, which it takes over. Returns whether
 * it started. */
bool ts_move_start(struct ts_device *device, struct ts_piece *piece, struct ts_frame *frame);
/* The same for a mapped piece and a store, which must have room or the piece's copy. If a check
 * finds that copy to be current, nothing is written. */
bool ts_move_store(struct ts_device *device, struct ts_piece *piece, struct ts_store *store);

/* Answers ts_ahead_next: starts writing a copy of the piece, which is then mapped again. That needs
 * a hash, and unused room in the store that it came from. Returns whether it started. */
bool ts_move_ahead(struct ts_device *device, struct ts_piece *piece);

/* Gives the lane its stream, if it has none. */
bool ts_lane_open(struct ts_device *device, struct ts_lane *lane);

/* Has a piece mapped whose frame holds its data, and whose address has no mapping. Does not unlock.
 */
void ts_move_map_again(struct ts_device *device, struct ts_piece *piece);

/* Gives up a dead piece's memory, wherever it is. */
bool ts_move_drop(struct ts_device *device, struct ts_piece *piece);

/* Completes the copies that have finished. Returns whether any succeeded. */
bool ts_moves_poll(struct ts_device *device);
/* Waits for all copies. */
void ts_moves_drain(struct ts_device *device);
/* Maps the first filled piece. Returns whether it did. */
bool ts_move_map_next(struct ts_device *device);

static inline bool ts_moves_are_under_way(const struct ts_device *device)
{
    return device->outbound.pieces || device->inbound.pieces || device->checks.bytes;
}

static inline bool ts_moves_pending(const struct ts_device *device)
{
    return ts_moves_are_under_way(device) || device->filled;
}

#define TS_MOVE_RETRIES 4

static inline bool ts_moves_keep_failing(const struct ts_device *device)
{
    return device->failed_moves >= TS_MOVE_RETRIES;
}

/* Takes a piece that is being freed, and is not copying, off the list of the filled. Does not
 * unlock. */
void ts_move_forget(struct ts_device *device, struct ts_piece *piece);

#endif
