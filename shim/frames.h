/* Frames: the physical memory behind one piece. They outlive their pieces' stays, since making
 * one and mapping its alias would double the driver calls of every move.
 *
 * All of these are for the device's driver, and unlock. */
#ifndef TS_SHIM_FRAMES_H
#define TS_SHIM_FRAMES_H

#include "shim/device.h"

struct ts_frame {
    uint64_t handle, bytes;
    enum ts_tier tier;
    /* A second mapping, through which copies go while the program's address has none; 0 until one
     * is needed. */
    uint64_t alias;
    unsigned checks; /* kernels of ours that may yet read it: see checks.h */
    bool is_doomed;  /* to be destroyed after the last of them */
    struct ts_frame *prev, *next;
};

/* Returns NULL if the driver or, for TS_TIER_HOST, the budget refuses. Just after a release it may
 * pause first: see policy/scrubbing.h. */
struct ts_frame *ts_frame_create(struct ts_device *device, enum ts_tier tier, uint64_t bytes);
/* Makes a frame of memory that was created otherwise. Returns NULL when out of memory. Does not
 * unlock. */
struct ts_frame *ts_frame_adopt(struct ts_device *device, enum ts_tier tier, uint64_t handle,
                                uint64_t bytes);
/* Until its checks have ended, the frame stays, and counts as held. */
void ts_frame_destroy(struct ts_device *device, struct ts_frame *frame);

/* Maps a frame at `address` for `accessors`, or leaves the address unmapped and returns false. */
bool ts_frame_map(struct ts_device *device, const struct ts_frame *frame, uint64_t address,
                  uint64_t accessors);
bool ts_frame_make_alias(struct ts_device *device, struct ts_frame *frame);
/* Gives back the addresses that were kept for aliases. So does the last frame's end. */
void ts_frames_give_up_addresses(struct ts_device *device);

/* Pools an HBM frame, and destroys any other. */
void ts_frame_put(struct ts_device *device, struct ts_frame *frame);
/* A pooled frame of exactly this size, or NULL. Does not unlock. */
struct ts_frame *ts_frame_reuse(struct ts_device *device, uint64_t bytes);
/* Destroys the frame that has been pooled longest. Returns false if there is none. */
bool ts_frame_shed(struct ts_device *device);
/* The same, to make room for a new frame. Where that has to wait long after a release, several go
 * together, so that the next ones need not. */
void ts_frames_shed_for_new(struct ts_device *device);

#endif
