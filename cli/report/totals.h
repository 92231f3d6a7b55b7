/* What one process, or a whole job, did. Sums stop at UINT64_MAX, as a file may hold any number. */
#ifndef TS_CLI_REPORT_TOTALS_H
#define TS_CLI_REPORT_TOTALS_H

#include "shim/recorder_counters.h"

#define FOR_TIERS(tier) for (enum ts_tier tier = TS_TIER_HBM; (tier) < TS_TIER_COUNT; (tier)++)
/* Every ordered pair, `cpu` included. */
#define FOR_DIRECTIONS(from, to)                                  \
    for (enum ts_tier from = 0; (from) < TS_TIER_COUNT; (from)++) \
        for (enum ts_tier to = 0; (to) < TS_TIER_COUNT; (to)++)

struct ts_totals {
    struct ts_tier_totals {
        struct ts_tally allocated;     /* by first placement */
        struct ts_tally unchanged;     /* evictions to it that needed no copy */
        struct ts_tally written_ahead; /* moves to it that left the piece in HBM too */
        /* Of a job, each is the sum of its processes' own. */
        uint64_t held, peak, pinned_peak;
    } tiers[TS_TIER_COUNT];
    struct ts_tally copies[TS_TIER_COUNT][TS_TIER_COUNT]; /* [from][to] */
    struct ts_tally moves[TS_TIER_COUNT][TS_TIER_COUNT];
    struct ts_tally drops, in_place;
    uint64_t waits, waited_ns, longest_wait_ns;
    uint64_t hbm_limit; /* of all devices; 0 if unknown */
};

static inline uint64_t ts_sum(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline void ts_raise(uint64_t *most, uint64_t value)
{
    if (value > *most)
        *most = value;
}

static inline void ts_tally_merge(struct ts_tally *into, struct ts_tally more)
{
    into->calls = ts_sum(into->calls, more.calls);
    into->bytes = ts_sum(into->bytes, more.bytes);
}

void ts_totals_merge(struct ts_totals *into, const struct ts_totals *more);
/* Bytes that tiershim moved, and that the program copied, in any direction. */
uint64_t ts_totals_moved(const struct ts_totals *totals);
uint64_t ts_totals_copied(const struct ts_totals *totals);
/* A word for the first count in which they differ, or NULL. Times are rounded, and do not count. */
const char *ts_totals_difference(const struct ts_totals *a, const struct ts_totals *b);

static inline bool ts_tier_was_used(const struct ts_tier_totals *tier)
{
    return tier->allocated.calls || tier->peak || tier->pinned_peak;
}

#endif
