/* Checks: hashing, on the device, the frame of a piece that is being evicted or written ahead.
 *
 * Unlike a copy, a kernel needs room among the program's, which may be waiting for this very
 * eviction. So nothing depends on a check: one that is late is abandoned, and its piece is copied.
 * The kernel still runs at some time, and until then its frame may be reused but not destroyed.
 *
 * All of these are for the device's driver. */
#ifndef TS_SHIM_CHECKS_H
#define TS_SHIM_CHECKS_H

#include "shim/digest.h"
#include "shim/vendor.h"

#define TS_MOST_CHECKS 16

struct ts_device;
struct ts_frame;
struct ts_piece;

struct ts_check {
    struct ts_piece *piece; /* NULL once abandoned */
    struct ts_frame *frame;
    struct ts_fence *fence; /* NULL if there is none to go by */
    uint64_t serial, started;
};

/* Starts as all zeros. */
struct ts_checks {
    enum { TS_CHECKS_UNASKED, TS_CHECKS_ASKED, TS_CHECKS_READY, TS_CHECKS_IMPOSSIBLE } state;
    void *kernel, *stream;
    struct ts_digest_part *parts; /* registered; enough for each check of the ring */
    uint64_t parts_address;
    struct ts_check ring[TS_MOST_CHECKS];
    uint64_t begun, ended; /* counts of checks */
    uint64_t bytes;        /* of the pieces that wait for theirs */
    uint64_t last_end;
};

/* Whether a check of that much can begin now. The first call has the kernel loaded, in time. */
bool ts_checks_can_begin(struct ts_device *device, uint64_t bytes);
/* For an unmapped piece, whose data is in `source`, which has its alias. Unlocks. */
void ts_check_begin(struct ts_device *device, struct ts_piece *piece);

/* Returns a piece that no longer waits for its check, or NULL. Unlocks. */
struct ts_piece *ts_checks_poll(struct ts_device *device, bool *has_digest,
                                struct ts_digest *digest);

/* Loads the kernel, if it has been asked for and no other is running. Unlocks. */
void ts_checks_prepare(struct ts_device *device);
/* For a context that is idle and about to end. No piece may be waiting. Unlocks. */
void ts_checks_close(struct ts_device *device);

/* Abandoned ones too. */
static inline bool ts_checks_are_running(const struct ts_checks *checks)
{
    return checks->begun != checks->ended;
}

/* Whether an eviction had better wait a moment than go unchecked. */
static inline bool ts_checks_are_busy(const struct ts_checks *checks)
{
    return checks->bytes && checks->begun - checks->ended == TS_MOST_CHECKS;
}

#endif
