#include "policy/scrubbing.h"

#include "policy/amounts.h"

#define LONGEST_PAUSE 3000000
#define SLOW_PAUSE 400000
/* A stall takes this long, and this many times the usual on top. */
#define STALL 2000000
#define STALL_FACTOR 8
/* A pause grows by small steps, since a busy machine can hold up any call. Only a stall shows that
 * it is still needed, so it shrinks slowly enough to make those rare. */
#define LEAST_GROWTH 50000
#define DECAY_DIVISOR 512

bool ts_scrubbing_is_slow(const struct ts_scrubbing *scrubbing, unsigned lanes)
{
    return scrubbing->pauses[lanes] > SLOW_PAUSE;
}

void ts_scrubbing_note(struct ts_scrubbing *scrubbing, unsigned lanes, uint64_t began,
                       uint64_t took)
{
    uint64_t *pause = &scrubbing->pauses[lanes];
    /* Another's release can stall a request too, which must not become the usual. */
    uint64_t credible = ts_min(took, 2 * scrubbing->usual + STALL / 4);

    if (began > scrubbing->released + STALL + LONGEST_PAUSE)
        scrubbing->usual = (scrubbing->usual * 15 + credible) / 16;
    else if (took > STALL + STALL_FACTOR * scrubbing->usual)
        *pause = ts_min(LONGEST_PAUSE, *pause + *pause / 4 + LEAST_GROWTH);
    else
        *pause = ts_less(*pause, *pause / DECAY_DIVISOR + 1);
}
