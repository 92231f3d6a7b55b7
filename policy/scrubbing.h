/* How long to leave between releasing HBM and asking for more.
 *
 * NVIDIA's driver wipes released memory in the background. A request that finds no contiguous run
 * meanwhile, as on a full card, sleeps until that is done: 4 to 12 ms, for a wipe that takes 0.05
 * to 1. A little later it would have been served at once. How much later depends on the card and
 * on what its copy engines are doing, so it is learnt from the stalls, and is nothing where there
 * are none. Times are in nanoseconds. */
#ifndef TS_POLICY_SCRUBBING_H
#define TS_POLICY_SCRUBBING_H

#include <stdbool.h>
#include <stdint.h>

/* All zeros at first. */
struct ts_scrubbing {
    uint64_t released;  /* the caller sets this to the time of each release */
    uint64_t usual;     /* what a request takes that follows none */
    uint64_t pauses[4]; /* by `lanes` */
};

/* `lanes` has a bit for each direction in which copies are under way. */
static inline uint64_t ts_scrubbing_ends(const struct ts_scrubbing *scrubbing, unsigned lanes)
{
    return scrubbing->released + scrubbing->pauses[lanes];
}

/* Whether the pause costs more than releasing a frame in vain, and making it again. */
bool ts_scrubbing_is_slow(const struct ts_scrubbing *scrubbing, unsigned lanes);

/* A request was made at `began`. */
void ts_scrubbing_note(struct ts_scrubbing *scrubbing, unsigned lanes, uint64_t began,
                       uint64_t took);

#endif
